#!/bin/sh
# Makes what compose.yaml needs, beside this script: .env with random secrets, site/ and state/.
# What is already there is kept.
set -eu
cd "$(dirname "$0")"
umask 077

mkdir -p site state
[ -e site/site.yaml ] || cp site.example.yaml site/site.yaml

# The twin runs as the owner of these folders, and never as root.
owner="$(id -u):$(id -g)"
if [ "$(id -u)" = 0 ]; then
    owner=10001:10001
    chown -R "$owner" site state
fi

touch .env
grep -q '^TWIN_USER=' .env || echo "TWIN_USER=$owner" >>.env
for name in $(grep -o '{[A-Z_]*:?' compose.yaml | tr -d '{:?' | sort -u); do
    grep -q "^$name=" .env || echo "$name=$(od -An -N20 -tx1 /dev/urandom | tr -d ' \n')" >>.env
done
echo "The secrets are in $PWD/.env, and the site is in $PWD/site."
