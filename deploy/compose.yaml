# Run ./prepare.sh first: no password has a default. Every port is published on loopback alone.
name: crowdtwin

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

services:
  twin:
    <<: *service
    build: {context: .., dockerfile: deploy/Dockerfile}
    user: ${TWIN_USER:?run ./prepare.sh}
    read_only: true
    tmpfs: [/tmp]
    volumes: [./site:/site, ./state:/state]
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s
    environment:
      CROWDTWIN_TRUSTED_NETWORK: "1"
      CROWDTWIN_VIEW_TOKEN: ${VIEW_TOKEN:?run ./prepare.sh}
      CROWDTWIN_OPERATE_TOKEN: ${OPERATE_TOKEN:?run ./prepare.sh}
      CROWDTWIN_SEND_TOKEN: ${SEND_TOKEN:?run ./prepare.sh}
      CROWDTWIN_MQTT_PASSWORD: ${MQTT_TWIN_PASSWORD:?run ./prepare.sh}
      CROWDTWIN_INFLUXDB_PASSWORD: ${INFLUXDB_TWIN_PASSWORD:?run ./prepare.sh}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      start_period: 5m # the first start compiles the kernels

  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0
    user: mosquitto
    entrypoint: [sh, /mosquitto/config/start.sh]
    volumes: ["./mosquitto:/mosquitto/config:ro", "mosquitto:/mosquitto/data"]
    ports: ["127.0.0.1:1883:1883"]
    environment:
      MQTT_TWIN_PASSWORD: ${MQTT_TWIN_PASSWORD:?run ./prepare.sh}
      MQTT_SENSOR_PASSWORD: ${MQTT_SENSOR_PASSWORD:?run ./prepare.sh}
      MQTT_VIEWER_PASSWORD: ${MQTT_VIEWER_PASSWORD:?run ./prepare.sh}
      MQTT_OPERATOR_PASSWORD: ${MQTT_OPERATOR_PASSWORD:?run ./prepare.sh}

  influxdb:
    <<: *service
    image: influxdb:1.12.4
    volumes: ["./influxdb:/docker-entrypoint-initdb.d:ro", "influxdb:/var/lib/influxdb"]
    environment:
      INFLUXDB_REPORTING_DISABLED: "true"
      INFLUXDB_HTTP_AUTH_ENABLED: "true"
      INFLUXDB_HTTP_LOG_ENABLED: "false"
      INFLUXDB_DB: crowdtwin
      INFLUXDB_ADMIN_USER: admin
      INFLUXDB_ADMIN_PASSWORD: ${INFLUXDB_ADMIN_PASSWORD:?run ./prepare.sh}
      INFLUXDB_WRITE_USER: twin
      INFLUXDB_WRITE_USER_PASSWORD: ${INFLUXDB_TWIN_PASSWORD:?run ./prepare.sh}
      INFLUXDB_READ_USER: grafana
      INFLUXDB_READ_USER_PASSWORD: ${INFLUXDB_GRAFANA_PASSWORD:?run ./prepare.sh}

  grafana:
    <<: *service
    image: grafana/grafana:12.2.0
    volumes: ["./grafana:/etc/grafana/provisioning:ro", "grafana:/var/lib/grafana"]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run ./prepare.sh}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/crowdtwin.json
      INFLUXDB_GRAFANA_PASSWORD: ${INFLUXDB_GRAFANA_PASSWORD:?run ./prepare.sh}

volumes: {mosquitto: {}, influxdb: {}, grafana: {}}
