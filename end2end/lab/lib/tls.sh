# shellcheck shell=bash
# The lab's own certificate authority. Nothing on the machine trusts it unless it is told to.

NEW_KEY=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc)

configure_tls() {
  install -d "$ETC/tls/sso"
  [[ -e $CA ]] || openssl req -x509 "${NEW_KEY[@]}" -days 3650 -subj "/CN=$TAG" -keyout "$ETC/tls/ca.key" -out "$CA" \
    -addext 'nameConstraints=critical,permitted;DNS:test' 2>/dev/null
  running oidc || { issue "$ETC/tls/sso" "$SSO_NAME" && chown nobody "$ETC/tls/sso/key.pem"; }
}

# issue FOLDER NAME...: files that are there already keep their owner.
issue() {
  local folder=$1 names
  names=$(printf 'DNS:%s,' "${@:2}")
  openssl req -x509 -CA "$CA" -CAkey "$ETC/tls/ca.key" "${NEW_KEY[@]}" -days 365 -subj "/CN=$2" \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=${names%,}" \
    -keyout "$folder/key.pem" -out "$folder/certificate.pem" 2>/dev/null
}
