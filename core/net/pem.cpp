#include "net/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>

#include "braid/text.h"

namespace braid::net {
namespace {

// OpenSSL silently skips a block that does not start its line, as happens when files are joined that begin with a byte
// order mark or lack the last line break. So it is given one block at a time.
std::vector<std::string_view> blocks_ending_in(std::string_view text, std::string_view label_end) {
  constexpr std::string_view kBegin = "-----BEGIN ";
  constexpr std::string_view kEnd = "-----END ";
  constexpr std::string_view kDashes = "-----";
  std::vector<std::string_view> blocks;
  for (std::size_t start = text.find(kBegin); start != std::string_view::npos;) {
    const std::size_t next = text.find(kBegin, start + kBegin.size());
    std::string_view block = text.substr(start, next - start);
    start = next;
    if (const std::size_t end = block.find(kEnd); end != std::string_view::npos) {
      block = block.substr(0, std::min(block.find(kDashes, end + kEnd.size()), block.size()) + kDashes.size());
    }
    if (block.substr(0, block.find(kDashes, kBegin.size())).ends_with(label_end)) blocks.push_back(block);
  }
  return blocks;
}

std::unique_ptr<BIO, decltype(&BIO_free)> reader_of(std::string_view block) {
  return {BIO_new_mem_buf(block.data(), static_cast<int>(block.size())), BIO_free};
}

// Without this, OpenSSL would prompt on the terminal.
int refuse_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* asked) {
  if (asked != nullptr) *static_cast<bool*>(asked) = true;
  return -1;
}

Error lacks(const PemText& pem, std::string_view what, std::string_view label) {
  if (pem.text.find('\0') != std::string::npos) {
    return bad(pem, "is not PEM text but binary or UTF-16; save it as UTF-8, or convert DER or PKCS#12 with openssl");
  }
  return bad(pem, concat("holds no ", what, ": it has no line \"-----BEGIN ", label, "-----\""));
}

Error damaged(const PemText& pem, std::string_view what) {
  ERR_clear_error();
  return bad(pem,
             concat("is damaged: ", what, " cannot be decoded; check that no line is missing, joined or indented"));
}

}  // namespace

Error bad(const PemText& pem, std::string_view problem) {
  return {Errc::invalid_argument, concat(pem.name, ' ', problem)};
}

Result<std::vector<Certificate>> read_certificates(const PemText& pem) {
  std::vector<Certificate> certificates;
  for (const std::string_view block : blocks_ending_in(pem.text, "CERTIFICATE")) {
    certificates.emplace_back(PEM_read_bio_X509_AUX(reader_of(block).get(), nullptr, refuse_passphrase, nullptr),
                              X509_free);
    if (!certificates.back()) return damaged(pem, concat("certificate ", certificates.size()));
  }
  if (certificates.empty()) return lacks(pem, "certificate", "CERTIFICATE");
  return certificates;
}

Result<std::vector<RevocationList>> read_revocation_lists(const PemText& pem) {
  std::vector<RevocationList> lists;
  for (const std::string_view block : blocks_ending_in(pem.text, "X509 CRL")) {
    lists.emplace_back(PEM_read_bio_X509_CRL(reader_of(block).get(), nullptr, refuse_passphrase, nullptr),
                       X509_CRL_free);
    if (!lists.back()) return damaged(pem, concat("revocation list ", lists.size()));
  }
  if (lists.empty()) return lacks(pem, "revocation list", "X509 CRL");
  return lists;
}

Result<Key> read_key(const PemText& pem) {
  const std::vector<std::string_view> blocks = blocks_ending_in(pem.text, "PRIVATE KEY");
  if (blocks.empty()) return lacks(pem, "private key", "PRIVATE KEY");
  if (blocks.size() > 1) return bad(pem, "holds several private keys; keep only the certificate's");
  bool encrypted = false;
  Key key(PEM_read_bio_PrivateKey(reader_of(blocks.front()).get(), nullptr, refuse_passphrase, &encrypted),
          EVP_PKEY_free);
  if (key) return key;
  if (encrypted) return bad(pem, "is encrypted; remove its passphrase with \"openssl pkey -in KEY -out PLAIN_KEY\"");
  return damaged(pem, "the private key");
}

}  // namespace braid::net
