# Creates TEMPORAL_NAMESPACE with Loopwright's search attributes. Safe to run again.
set -eu

# The server's port opens before it is ready, and a new namespace takes some seconds to be known everywhere.
patiently() {
  for _ in $(seq 60); do
    "$@" && return
    sleep 2
  done
  return 1
}

namespace() {
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 720h
}

patiently namespace
patiently temporal operator search-attribute create --namespace "$TEMPORAL_NAMESPACE" \
  --name LoopwrightAgent --type Keyword --name LoopwrightState --type Keyword
# Workers look for the attributes once, when they start.
patiently temporal workflow count --namespace "$TEMPORAL_NAMESPACE" --query "LoopwrightState = 'running'"
