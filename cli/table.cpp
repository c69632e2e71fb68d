#include "table.h"

#include <algorithm>

#include "terminal.h"

namespace braid::cli {

Table::Table(std::initializer_list<std::string_view> headings) {
  if (headings.size() == 0) return;
  rows_.emplace_back();
  for (const std::string_view heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    rows_.back().emplace_back(heading.substr(to_the_right_.back() ? 1 : 0));
  }
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = cell.empty() ? "-" : harmless(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  // A longer cell is shown whole, but shifts only its own row.
  constexpr std::size_t kWidest = 60;
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (const std::size_t width = width_of(row[i]); width <= kWidest) widths[i] = std::max(widths[i], width);
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::size_t padding = widths[i] - std::min(widths[i], width_of(row[i]));
      const bool right = i < to_the_right_.size() && to_the_right_[i];
      text.append(right ? padding : 0, ' ').append(row[i]);
      if (i + 1 < row.size()) text.append((right ? 0 : padding) + 2, ' ');
    }
    text += '\n';
  }
  return text;
}

void Table::print(std::string_view if_empty) const {
  if (!empty()) {
    cli::print(text());
  } else if (!if_empty.empty()) {
    note(if_empty);
  }
}

}  // namespace braid::cli
