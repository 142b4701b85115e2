apiVersion: 1
providers:
  - name: crowdtwin
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
