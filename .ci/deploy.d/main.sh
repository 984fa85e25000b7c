#!/usr/bin/env bash
# Runs every check. Started by .ci/deploy, inside its namespaces.
set -euo pipefail
shopt -s inherit_errexit

source .ci/deploy.d/common.sh
source .ci/deploy.d/servers.sh
source .ci/deploy.d/images.sh
source .ci/deploy.d/cluster.sh
source .ci/deploy.d/chart.sh
source .ci/deploy.d/gateway.sh

ip link set lo up
make_credentials
check smoke_passes_on_a_plain_server
check smoke_notices_wrong_numbers
check smoke_needs_the_right_credentials
check images_build
check image_serves_only_with_authentication
check control_plane_starts
check chart_lints
check chart_refuses_bad_values
check default_values_demand_a_gpu
check token_survives_upgrades
check cpu_values_pass_helm_test
check everything_on_is_valid
check everything_on_passes_helm_test
check gateway_routes_by_metadata
check a_killed_replica_loses_only_its_sessions
echo "deploy: $passed passed, 0 failed"
