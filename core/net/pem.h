#pragma once
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <memory>
#include <string_view>
#include <vector>

#include "net/tls_context.h"

// Reads PEM text however it was joined and saved. No error shows the text.
namespace braid::net {

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using RevocationList = std::unique_ptr<X509_CRL, decltype(&X509_CRL_free)>;

Error bad(const PemText& pem, std::string_view problem);

// Each fails if there is none.
Result<std::vector<Certificate>> read_certificates(const PemText& pem);
Result<std::vector<RevocationList>> read_revocation_lists(const PemText& pem);
Result<Key> read_key(const PemText& pem);

}  // namespace braid::net
