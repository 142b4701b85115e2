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

forecast:
  horizons: [5, 10, 20, 30, 45, 60]
