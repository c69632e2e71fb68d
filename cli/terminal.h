#pragma once
#include <string>
#include <string_view>

namespace braid::cli {

bool input_is_terminal();
bool output_is_terminal();

// Spells out whatever could steer a terminal, break a line or reorder it, and bytes that are not UTF-8.
std::string harmless(std::string_view text);
// The columns that harmless text takes.
std::size_t width_of(std::string_view text);

// Writes to stdout, unchanged. If its reader has gone, the process ends quietly, as by SIGPIPE.
void print(std::string_view bytes);
void end_if_output_is_closed();
// One harmless line on stdout, or on stderr.
void say(std::string_view line);
void note(std::string_view line);

// Replaces the line of progress on stderr, if that is a terminal. Short work shows none. Any output removes it.
void show_progress(std::string_view text);
void clear_progress();

// Whether the process has a terminal, which the next two need.
bool can_ask();
bool ask_yes_or_no(std::string_view question);
std::string ask_secret(std::string_view prompt);

}  // namespace braid::cli
