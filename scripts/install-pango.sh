#!/bin/sh
# Installs Pango, the one system library that the PDF report needs.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

echo "Installing Pango for the PDF report."
if has apt-get; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core fonts-dejavu-extra
elif has dnf; then
    as_root dnf install -y pango
elif has brew; then
    brew install pango
else
    echo "Found none of apt-get, dnf and brew. Install Pango by hand, then try again." >&2
    exit 1
fi
