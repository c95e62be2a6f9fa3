#!/usr/bin/env bash
# Rebuilds ../bundle from the lock file. It needs Node.js 20 or later, and works in a temporary
# folder, so that no node_modules lands in the Go module.
set -euo pipefail
source=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cp -R "$source/." "$scratch"
cd "$scratch"
npm ci --no-audit --no-fund
node bundle.js "$source/../bundle"
