apiVersion: 1
datasources:
  - name: crowdtwin
    uid: crowdtwin
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    user: grafana
    jsonData: {dbName: crowdtwin, httpMode: POST, timeInterval: 10s}
    secureJsonData: {password: $INFLUXDB_GRAFANA_PASSWORD}
