#include "net/certified_name.h"

#include <openssl/x509v3.h>

#include <algorithm>
#include <memory>

#include "braid/text.h"

namespace braid::net {
namespace {

std::string text_of(const ASN1_STRING* value) {
  unsigned char* bytes = nullptr;
  const int size = ASN1_STRING_to_UTF8(&bytes, value);
  if (size < 0) return {};
  std::string text(bytes, bytes + size);
  OPENSSL_free(bytes);
  return text;
}

std::string common_name(const X509_NAME* subject) {
  for (int i = X509_NAME_entry_count(subject); i-- > 0;) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(subject, i);
    if (OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)) == NID_commonName)
      return text_of(X509_NAME_ENTRY_get_data(entry));
  }
  return {};
}

std::string whole_name(const X509_NAME* subject) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> memory(BIO_new(BIO_s_mem()), BIO_free);
  if (!memory || X509_NAME_print_ex(memory.get(), subject, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB) <= 0) return {};
  char* data = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(memory.get(), &data));
  return {data, size};
}

std::string alternative_name(const X509& certificate, int kind) {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int found = 0;
    const void* value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &found);
    if (found == kind) return text_of(static_cast<const ASN1_STRING*>(value));
  }
  return {};
}

std::string field_of(const X509& certificate, NameField field) {
  switch (field) {
    case NameField::common_name:
      return common_name(X509_get_subject_name(&certificate));
    case NameField::subject:
      return whole_name(X509_get_subject_name(&certificate));
    case NameField::dns:
      return alternative_name(certificate, GEN_DNS);
    case NameField::email:
      return alternative_name(certificate, GEN_EMAIL);
    case NameField::uri:
      return alternative_name(certificate, GEN_URI);
  }
  return {};
}

}  // namespace

std::string name_in(const x509_st& certificate, NameField field) {
  const std::string name = field_of(certificate, field);
  return is_utf8(name) && std::ranges::none_of(name, [](unsigned char c) { return c < ' '; }) ? name : std::string();
}

}  // namespace braid::net
