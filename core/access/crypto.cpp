#include "access/crypto.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <stdexcept>

#include "braid/text.h"

namespace braid::access {
namespace {

const EVP_MD* method(Digest kind) {
  if (kind == Digest::md5) return EVP_md5();
  return kind == Digest::sha256 ? EVP_sha256() : EVP_sha512();
}

std::string room_for(Digest kind) {
  std::string room(static_cast<std::size_t>(EVP_MD_get_size(method(kind))), '\0');
  return room;
}

const unsigned char* in(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.empty() ? "" : bytes.data());
}

unsigned char* out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

int size(std::string_view bytes) { return static_cast<int>(bytes.size()); }

void require(bool succeeded, std::string_view what) {
  if (!succeeded) throw std::runtime_error(concat("OpenSSL could not compute ", what));
}

}  // namespace

std::string digest(Digest kind, std::string_view bytes) {
  std::string result = room_for(kind);
  require(EVP_Digest(in(bytes), bytes.size(), out(result), nullptr, method(kind), nullptr) == 1, "a digest");
  return result;
}

std::string hmac(Digest kind, std::string_view key, std::string_view bytes) {
  std::string result = room_for(kind);
  require(HMAC(method(kind), in(key), size(key), in(bytes), bytes.size(), out(result), nullptr) != nullptr, "an HMAC");
  return result;
}

std::string pbkdf2(Digest kind, std::string_view password, std::string_view salt, std::int32_t iterations) {
  std::string result = room_for(kind);
  require(PKCS5_PBKDF2_HMAC(reinterpret_cast<const char*>(in(password)), size(password), in(salt), size(salt),
                            iterations, method(kind), size(result), out(result)) == 1,
          "PBKDF2");
  return result;
}

std::string random_bytes(std::size_t count) {
  std::string result(count, '\0');
  require(RAND_bytes(out(result), size(result)) == 1, "random bytes");
  return result;
}

bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(in(a), in(b), a.size()) == 0;
}

}  // namespace braid::access
