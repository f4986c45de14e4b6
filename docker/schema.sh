# Creates Temporal's two databases and brings their schemas up to date. Safe to run again.
set -eu

for part in temporal:temporal temporal_visibility:visibility; do
  tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u loopwright --db ${part%:*}"
  $tool create
  $tool setup-schema -v 0.0
  $tool update-schema -d "/etc/temporal/schema/postgresql/v12/${part#*:}/versioned"
done
