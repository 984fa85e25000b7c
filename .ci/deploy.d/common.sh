# shellcheck shell=bash
# What all the checks share.

: "${sumfac:?}" "${work:?}"
mkdir "$work/logs"
passed=0
exec 3>&1

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

report_failure() {
    echo failed
    tail -n 8 "$work"/logs/* || true
    tail -vn 40 "$work/check"
    echo "deploy: $passed passed, 1 failed"
}

# Runs one check, whose output shows only if it fails.
check() {
    trap 'report_failure >&3' EXIT
    printf '%s ... ' "$1"
    "$1" >"$work/check" 2>&1
    trap - EXIT
    echo "ok ($SECONDS s in)"
    passed=$((passed + 1))
}

# background NAME COMMAND...
background() {
    "${@:2}" >"$work/logs/$1" 2>&1 &
}

# Waits for a command to succeed.
eventually() {
    local deadline=$((SECONDS + 45))
    until "$@" >"$work/attempt" 2>&1; do
        ((SECONDS < deadline)) || fail "$* never succeeded: $(<"$work/attempt")"
        sleep 0.2
    done
}

# refused PATTERN COMMAND...: the command must fail, and for this reason.
refused() {
    local output
    if output=$("${@:2}" 2>&1); then fail "${*:2} succeeded"; fi
    [[ $output =~ $1 ]] || fail "${*:2} failed without saying '$1': $output"
}

healthy() {
    grpcurl -plaintext -max-time 2 -protoset "$work/health.protoset" "$1" \
        grpc.health.v1.Health/Check | jq -e '.status == "SERVING"'
}

# certificate NAME OPTION...
certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 -subj "/CN=$1" \
        -keyout "$work/$1.key" -out "$work/$1.crt" "${@:2}" 2>/dev/null
}

make_credentials() {
    local signed=(-CA "$work/ca.crt" -CAkey "$work/ca.key" -addext basicConstraints=CA:FALSE)
    local domain=secure.svc.cluster.local
    certificate ca
    certificate other-ca
    certificate client "${signed[@]}"
    certificate server "${signed[@]}" \
        -addext "subjectAltName=IP:127.0.0.1,DNS:sumfac.$domain,DNS:*.sumfac-pods.$domain"
    openssl rand -hex 16 >"$work/token"
    echo "tester $(<"$work/token")" >"$work/tokens"
}
