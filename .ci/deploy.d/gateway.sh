# shellcheck shell=bash disable=SC2154  # The variables are common.sh's and chart.sh's.
# Two replicas behind Traefik, which reads the chart's own GRPCRoutes from the control plane.

gateway=127.0.0.1:8080
declare -A running=([sumfac-0]=127.0.2.10 [sumfac-1]=127.0.2.11) sessions

# Gives each Service the running pods that its selector picks. The type is FQDN because the API
# server takes no loopback address as IPv4.
publish_endpoints() {
    local service selector pod endpoints
    kubectl get services -n routed -o json | jq -r '.items[]
        | .metadata.name + " " + (.spec.selector | to_entries | map("\(.key)=\(.value)") | join(","))' |
        while read -r service selector; do
            endpoints=
            for pod in $(kubectl get pods -n routed -l "$selector" -o name); do
                pod=${running[${pod#pod/}]:-}
                endpoints+=${pod:+"{ addresses: [$pod], conditions: { ready: true } },"}
            done
            kubectl apply -n routed -f - <<END
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: { name: $service, labels: { kubernetes.io/service-name: $service } }
addressType: FQDN
ports: [{ name: grpc, port: 50051 }]
endpoints: [$endpoints]
END
        done
}

# through_gateway METHOD REQUEST [REPLICA]. The descriptors come from a file, so that an error is
# the call's own and not that of reflection.
through_gateway() {
    # shellcheck disable=SC2016  # grpcurl expands it.
    grpcurl -plaintext -max-time 10 -protoset "$work/sumfac.protoset" -expand-headers \
        -H 'authorization: Bearer ${SUMFAC_TOKEN}' ${3:+-H "sumfac-replica: $3"} \
        -d @ $gateway "sumfac.v1.SumfacService/$1" <<<"$2"
}

# renew OWNER [REPLICA]: calls on the session that OWNER holds.
renew() {
    through_gateway RenewSession "${sessions[$1]}" "${2:-$1}"
}

# Several in a row, since new sessions take turns among the replicas.
new_sessions_work() {
    deploy/smoke.sh $gateway && deploy/smoke.sh $gateway && deploy/smoke.sh $gateway
}

gateway_routes_by_metadata() {
    install_chart routed "${cpu[@]}" "${side_by_side[@]}" --set gateway.enabled=true --set-json \
        'gateway.parentRefs=[{"group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "outside"}]'
    SUMFAC_TOKEN=$(kubectl get secret -n routed sumfac-tokens -o 'jsonpath={.data.token}' | base64 -d)
    export SUMFAC_TOKEN
    local pod opened
    for pod in "${!running[@]}"; do start_pod routed "$pod" "${running[$pod]}"; done
    publish_endpoints
    kubectl create -f .ci/deploy.d/gateway.yaml
    background traefik traefik --global.checkNewVersion=false --providers.kubernetesGateway \
        --providers.providersThrottleDuration=100ms --entryPoints.grpc.address=$gateway \
        --entryPoints.grpc.transport.respondingTimeouts.readTimeout=0
    eventually grpcurl -plaintext -protoset-out "$work/sumfac.protoset" $gateway describe

    for _ in 1 2 3 4; do
        opened=$(through_gateway OpenSession '{}')
        sessions[$(jq -r .replica <<<"$opened")]=$(jq '{session}' <<<"$opened")
    done
    [[ ${#sessions[@]} == 2 ]] || fail "new sessions went only to ${!sessions[*]}"
    for pod in sumfac-{0,0,0,1,1,1}; do renew "$pod"; done
    refused 'FailedPrecondition.*lives on replica sumfac-0' renew sumfac-0 sumfac-1
    new_sessions_work
    "$sumfac" bench apply --server $gateway --token-file <(echo "$SUMFAC_TOKEN") --dofs 1e4 --seconds 0.1
}

a_killed_replica_loses_only_its_sessions() {
    local ip=${running[sumfac-1]}
    kill -KILL "${pids[sumfac-1]}"
    wait "${pids[sumfac-1]}" || true
    refused Unavailable renew sumfac-1
    renew sumfac-0

    unset 'running[sumfac-1]'
    publish_endpoints
    eventually new_sessions_work
    refused Unavailable renew sumfac-1
    renew sumfac-0

    running[sumfac-1]=$ip
    start_pod routed sumfac-1 "$ip"
    publish_endpoints
    eventually through_gateway GetServerInfo '{}' sumfac-1
    refused 'NotFound.*the session is lost: replica sumfac-1 has restarted' renew sumfac-1
    renew sumfac-0
}
