#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "braid/text.h"

namespace braid {

namespace iterators = boost::archive::iterators;

std::string to_base64(std::string_view bytes) {
  using Encoder = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  std::string text(Encoder(bytes.data()), Encoder(bytes.data() + bytes.size()));
  text.append((4 - text.size() % 4) % 4, '=');
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);
  if (text.size() % 4 == 1 || text.find_first_not_of(kAlphabet) != std::string_view::npos) return std::nullopt;

  // Counted, because the decoder reads past an end that is not a multiple of four.
  iterators::transform_width<iterators::binary_from_base64<const char*>, 8, 6> next(text.data());
  std::string bytes(text.size() * 3 / 4, '\0');
  for (char& byte : bytes) {
    byte = *next;
    ++next;
  }
  return bytes;
}

}  // namespace braid
