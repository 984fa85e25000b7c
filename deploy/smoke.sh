#!/usr/bin/env bash
# Checks a running server with nothing but grpcurl and jq. One file, so that it can be copied.
set -euo pipefail

usage() {
    cat >&2 <<'END'
usage: smoke.sh HOST:PORT | https://HOST:PORT

  SUMFAC_TOKEN_FILE or SUMFAC_TOKEN    a bearer token
  SUMFAC_CA_FILE                       the authority of the server's certificate; turns TLS on
  SUMFAC_CERT_FILE, SUMFAC_KEY_FILE    a client certificate and its key; turn TLS on
  SUMFAC_DIAL_REPLICA=true             after opening, dial the session's replica itself
  SUMFAC_EXPECT_BACKEND                fail unless the back end is this one: cuda or cpu
END
    exit 2
}

fail() {
    echo "smoke: FAILED: $*" >&2
    exit 1
}

[[ $# == 1 && $1 != -* ]] || usage
for tool in grpcurl jq; do
    command -v "$tool" >/dev/null || fail "$tool is not on the PATH"
done

address=${1#*://}
options=(-connect-timeout 10 -max-time 120)
[[ $1 == https://* || -n ${SUMFAC_CA_FILE:-}${SUMFAC_CERT_FILE:-} ]] || options+=(-plaintext)
[[ -z ${SUMFAC_CA_FILE:-} ]] || options+=(-cacert "$SUMFAC_CA_FILE")
[[ -z ${SUMFAC_CERT_FILE:-} ]] || options+=(-cert "$SUMFAC_CERT_FILE")
[[ -z ${SUMFAC_KEY_FILE:-} ]] || options+=(-key "$SUMFAC_KEY_FILE")

# Secrets travel in the environment and on standard input, since arguments show in `ps`.
set +x
if [[ -n ${SUMFAC_TOKEN_FILE:-} ]]; then
    SUMFAC_TOKEN=$(cat -- "$SUMFAC_TOKEN_FILE") || fail "cannot read $SUMFAC_TOKEN_FILE"
    [[ -n $SUMFAC_TOKEN ]] || fail "$SUMFAC_TOKEN_FILE is empty"
fi
if [[ -n ${SUMFAC_TOKEN:-} ]]; then
    [[ $SUMFAC_TOKEN =~ ^[[:space:]]*([[:graph:]]+)[[:space:]]*$ ]] ||
        fail "the token must be one word, with no identity before it"
    export SUMFAC_TOKEN=${BASH_REMATCH[1]}
    # shellcheck disable=SC2016  # grpcurl expands it.
    options+=(-expand-headers -H 'authorization: Bearer ${SUMFAC_TOKEN}')
fi

# call METHOD REQUEST, where the request is a jq expression. Prints the replies.
call() {
    jq -n "$2" | grpcurl "${options[@]}" -d @ "$address" "sumfac.v1.SumfacService/$1" ||
        fail "$1 at $address"
}

# -div grad u + 5 u with quadratic elements on a 1 x 2 x 3 box of 2 x 2 x 2 cells. Its matrix is
# a sum of Kronecker products of the 1D element matrices, which are known in closed form.
# shellcheck disable=SC2016  # These are jq's variables.
mathematics='
    def assembled($cell; $i; $j):
        [0, 2 | [$i - ., $j - .] | select(all(0 <= . and . <= 2)) | $cell[.[0]][.[1]]] | add // 0;
    def line($cell; $scale): [range(5) as $i | [range(5) as $j | $scale * assembled($cell; $i; $j)]];
    def stiffness($h): line([[7, -8, 1], [-8, 16, -8], [1, -8, 7]]; 1 / (3 * $h));
    def mass($h): line([[4, 2, -1], [2, 16, 2], [-1, 2, 4]]; $h / 30);
    def matrix:
        [0.5, 1, 1.5] as $h | ($h | map(stiffness(.))) as $K | ($h | map(mass(.))) as $M
        | [range(5) as $z | range(5) as $y | range(5) | [., $y, $z]] as $nodes
        | [$nodes[] as $i | [$nodes[] as $j
            | [$K, $M | [range(3) as $d | .[$d][$i[$d]][$j[$d]]]] as [$k, $m]
            | $k[0] * $m[1] * $m[2] + $m[0] * $k[1] * $m[2] + $m[0] * $m[1] * $k[2]
              + 5 * $m[0] * $m[1] * $m[2]]];
    def x: [range(125) | . * . % 17 - 8];
    def product: x as $x | matrix | map([., $x] | transpose | map(.[0] * .[1]) | add);
    def diagonal: matrix | [range(125) as $i | .[$i][$i]];
    def mismatch($want):
        [.[].result.values[]?] as $got
        | if ($got | length) != 125 then "\($got | length) entries, not 125"
          else first(range(125)
              | select($got[.] | type != "number") // select($got[.] - $want[.] | fabs > 1e-10)
              | "entry \(.) is \($got[.]), not \($want[.])")
          end;
'

# expect NAME REPLIES, where NAME is one of the vectors defined above.
expect() {
    local mismatch
    mismatch=$(jq -rs "$mathematics mismatch($1)" <<<"$2") || fail "cannot read the $1"
    [[ -z $mismatch ]] || fail "the $1 is wrong: $mismatch"
    echo "smoke: all 125 entries of the $1 are right"
}

opened=$(call OpenSession '{lease_seconds: 120}')
SESSION=$(jq -er .session <<<"$opened") || fail "OpenSession named no session"
export SESSION
replica=$(jq -er .replica <<<"$opened") || fail "OpenSession named no replica"
options+=(-H "sumfac-replica: $replica")
trap '(call CloseSession "{session: env.SESSION}") >/dev/null 2>&1 || true' EXIT
if [[ ${SUMFAC_DIAL_REPLICA:-} == true ]]; then
    address=$(jq -r --arg same "$address" '.replicaAddress // $same' <<<"$opened")
fi

backend=$(call GetServerInfo '{}' | jq -r .backend)
echo "smoke: opened a session on replica $replica at $address, back end $backend"
[[ $backend == "${SUMFAC_EXPECT_BACKEND:-$backend}" ]] ||
    fail "the back end is $backend, not $SUMFAC_EXPECT_BACKEND"

setup=$(call CreateSetup '{session: env.SESSION, degree: 2,
    box: {cells: [2, 2, 2], lower: [0, 0, 0], upper: [1, 2, 3]}}' | jq .setup.id)
operator=$(call CreateOperator "{session: env.SESSION, setup: $setup,
    helmholtz: {diffusion: \"1\", mass: \"5\"}}" | jq .operator.id)

replies=$(call Apply "$mathematics {session: env.SESSION, operator: $operator, x: {values: x}}")
expect product "$replies"
replies=$(call GetDiagonal "{session: env.SESSION, operator: $operator}")
expect diagonal "$replies"

trap - EXIT
call CloseSession '{session: env.SESSION}' >/dev/null
echo "smoke: passed"
