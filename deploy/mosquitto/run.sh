#!/bin/sh
# Runs Mosquitto in the current directory, and reloads it whenever pondcast changes a login.
# Usage: run.sh [PORT [ADDRESS]]. Files in ./conf.d extend the configuration, for example with a TLS listener.
set -eu
umask 077
mosquitto=$(command -v "${MOSQUITTO:-mosquitto}") || { echo "${MOSQUITTO:-mosquitto} is not installed" >&2; exit 1; }
mkdir -p data logins conf.d
# Written by `pondcast serve --mosquitto-logins`.
touch logins/passwords logins/acl

plugins=
for directory in "${mosquitto%/*}"/../lib "${mosquitto%/*}"/../lib/*/mosquitto; do
  [ ! -e "$directory/mosquitto_persist_sqlite.so" ] || plugins=$directory
done
# The SQLite plugin of 2.1 writes only changes. A snapshot rewrites the whole queue, but is all that 2.0 has,
# and an existing one may contain readings, which the plugin would not load.
queue_file=data/mosquitto.sqlite3
if [ -z "$plugins" ] || [ -e data/mosquitto.db ]; then
  queue_file=data/mosquitto.db
  echo "Using the snapshot $queue_file, which is slow with a long queue. See docs/company.md." >&2
fi

# Without pondcast's subscription, readings would be acknowledged and dropped. A snapshot omits shared
# subscriptions, so all but the session slots' logins are removed until pondcast has resubscribed.
if [ -e logins/sharing ] || [ ! -e $queue_file ]; then
  sed -i '/^pondcast-[0-9a-f]\{16\}-[0-9]*:/!d' logins/passwords
fi
{
  cat "$(dirname "$0")/mosquitto.conf"
  echo "user $(id -un 2>/dev/null || id -u)"
  for kind in password:passwords acl:acl; do
    [ -z "$plugins" ] || echo "global_plugin $plugins/mosquitto_${kind%:*}_file.so"
    echo "${plugins:+plugin_opt_}${kind%:*}_file logins/${kind#*:}"
  done
  # A kill loses the messages since the last write, so use the shortest interval.
  echo "persistence_location data"
  if [ $queue_file = data/mosquitto.db ]; then
    printf '%s\n' "persistence true" "autosave_interval 1"
  else
    printf '%s\n' "global_plugin $plugins/mosquitto_persist_sqlite.so" "plugin_opt_flush_period 1" "plugin_opt_sync full"
  fi
  echo "listener ${1:-1883} ${2:-127.0.0.1}"
  # Otherwise any gateway could evict another by connecting with its client ID.
  echo "use_username_as_clientid true"
  echo "include_dir conf.d"
} >data/running.conf

# The exec below replaces this shell with Mosquitto, so $$ is the process to signal.
loaded=$(cat logins/passwords logins/acl | cksum)
while sleep 0.2 && kill -0 $$ 2>/dev/null; do
  current=$(cat logins/passwords logins/acl | cksum)
  if [ "$current" != "$loaded" ]; then
    loaded=$current
    kill -HUP $$
  fi
done &
exec "$mosquitto" -c data/running.conf
