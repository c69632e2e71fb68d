#pragma once
#include <string_view>

namespace braid::cli {

// The hidden command that the shells' scripts call, with the line up to the cursor.
inline constexpr std::string_view kCompleteCommand = "__complete";

// Prints "files", or else "words" and a line for each: the word, a tab, and what it means. It never asks or fails.
void print_completions(std::string_view line);

}  // namespace braid::cli
