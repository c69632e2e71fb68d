#pragma once
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "braid/plugin.h"
#include "braid/text.h"

namespace braid::host {

// The place in `names` of the setting's value.
inline std::size_t read_choice(Settings& settings, std::string_view key, const std::vector<std::string_view>& names,
                               std::size_t fallback = 0) {
  const std::string given = settings.text(key, names.at(fallback));
  std::string advice = "use ";
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == given) return i;
    if (i > 0) advice += i + 1 == names.size() ? " or " : ", ";
    advice += names[i];
  }
  settings.reject(key, advice);
  return fallback;
}

}  // namespace braid::host
