# shellcheck shell=bash disable=SC2154  # The variables are common.sh's.
# The smoke script against servers started by hand.

# serve NAME FLAG...: sets `address`.
serve() {
    "$sumfac" --json serve --backend cpu --listen 127.0.0.1:0 "${@:2}" \
        >"$work/$1.json" 2>"$work/logs/$1" &
    eventually grep address "$work/$1.json"
    address=$(jq -r .address "$work/$1.json")
}

no_session_is_left() {
    grpcurl -plaintext "$address" sumfac.v1.SumfacService/GetServerInfo |
        jq -e '.usage.sessions == "0"'
}

smoke_passes_on_a_plain_server() {
    serve plain
    deploy/smoke.sh "$address"
    no_session_is_left
    # The admin port has no reflection, so later health checks need the descriptors.
    grpcurl -plaintext -protoset-out "$work/health.protoset" "$address" describe grpc.health.v1.Health
}

smoke_notices_wrong_numbers() {
    sed 's/mass: \\"5/&.000001/' deploy/smoke.sh >"$work/altered.sh"
    refused 'the product is wrong: entry 0' bash "$work/altered.sh" "$address"
    SUMFAC_EXPECT_BACKEND=cuda refused 'back end is cpu, not cuda' deploy/smoke.sh "$address"
    no_session_is_left
}

smoke_needs_the_right_credentials() {
    serve secured --tokens-file "$work/tokens" \
        --tls-cert-file "$work/server.crt" --tls-key-file "$work/server.key"
    local -x SUMFAC_CA_FILE=$work/ca.crt
    local token smoke=(deploy/smoke.sh "$address")
    token=$(<"$work/token")
    SUMFAC_TOKEN=$token "${smoke[@]}"
    SUMFAC_TOKEN_FILE=$work/token bash -x "${smoke[@]}" >"$work/logs/traced" 2>&1
    if grep -rlF "$token" "$work/logs"; then fail "a log shows the token"; fi
    refused Unauthenticated "${smoke[@]}"
    SUMFAC_TOKEN=x$token refused 'Unauthenticated.*not valid' "${smoke[@]}"
    SUMFAC_TOKEN=$token SUMFAC_CA_FILE=$work/other-ca.crt refused 'unknown authority' "${smoke[@]}"
}
