name: library
timezone: UTC
zones: [{id: hall, capacity: 300}]
doors: [{id: main, into: hall}]

# The containers' own network stays on this machine, so the passwords may cross it without TLS.
mqtt: {host: mosquitto, username: twin, trusted_network: true}
influxdb: {url: "http://influxdb:8086", database: crowdtwin, username: twin, trusted_network: true}
