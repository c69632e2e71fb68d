#pragma once
#include <cstdint>
#include <string>

struct x509_st;

namespace braid::net {

// The part of a client's certificate that names its user.
enum class NameField : std::uint8_t {
  common_name,  // The subject's last.
  subject,      // All of it, as RFC 2253 writes it.
  // The first alternative name of that kind.
  dns,
  email,
  uri,
};

// Empty if the certificate has no such field, or it is not plain text.
std::string name_in(const x509_st& certificate, NameField field);

}  // namespace braid::net
