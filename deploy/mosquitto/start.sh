#!/bin/sh
# Sets the passwords of the users in access.acl, keeps any other user, and runs the broker.
set -eu
umask 077
passwords=/mosquitto/data/passwords
touch "$passwords"
mosquitto_passwd -b "$passwords" twin "$MQTT_TWIN_PASSWORD"
mosquitto_passwd -b "$passwords" sensor "$MQTT_SENSOR_PASSWORD"
mosquitto_passwd -b "$passwords" viewer "$MQTT_VIEWER_PASSWORD"
mosquitto_passwd -b "$passwords" operator "$MQTT_OPERATOR_PASSWORD"
exec mosquitto -c /mosquitto/config/mosquitto.conf
