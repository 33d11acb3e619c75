#!/bin/bash
# Makes ca.pem, a server certificate for localhost that it has signed, and an unrelated other.pem.
set -euo pipefail

new_key=(-newkey rsa:2048 -nodes -days 2)
{
  openssl req -x509 "${new_key[@]}" -subj /CN=ca -keyout ca.key -out ca.pem
  openssl req -x509 "${new_key[@]}" -subj /CN=other -keyout other.key -out other.pem
  openssl req -x509 "${new_key[@]}" -subj /CN=localhost -keyout server.key -out server.pem \
    -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost \
    -addext basicConstraints=CA:FALSE
} 2>certificates.log
