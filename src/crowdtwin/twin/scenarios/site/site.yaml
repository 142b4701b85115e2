# A made-up station: a concourse above an island platform. No camera sees the cafe or the passage.
name: riverside
plan: plan.geojson

zones:
  - {id: ticket-hall, capacity: 220}
  - {id: cafe, capacity: 25}
  - {id: gates, capacity: 90}
  - {id: passage, capacity: 60}
  - {id: escalators, capacity: 120}
  - {id: platform, capacity: 350}

levers:
  - {kind: meter, at: gates-in}
  - {kind: hold, at: gates-in}
  - {kind: meter, at: [west, north, south]}
  - {kind: hold, at: [west, north, south]}
  - {kind: meter, at: cafe-door}
  - {kind: hold, at: cafe-door}

behaviours:
  journeys:
    - id: tickets
      share: 0.07
      exits: [eastbound, westbound]
      steps:
        - serve: [tickets-1, tickets-2, tickets-3]
    - id: coffee
      share: 0.04
      entrances: [west, north, south]
      steps:
        - serve: coffee
        - {wait: cafe, seconds: 90}
