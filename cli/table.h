#pragma once
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace braid::cli {

// Aligned columns of any text. Cells are made harmless, and an empty one shows as "-".
class Table {
 public:
  // A heading that starts with ">" aligns its column to the right. Without headings it is a list of labelled values.
  Table(std::initializer_list<std::string_view> headings = {});

  void add(std::vector<std::string> cells);
  bool empty() const { return rows_.size() == (to_the_right_.empty() ? 0U : 1U); }
  std::string text() const;
  // With no rows, only `if_empty` is shown, on stderr.
  void print(std::string_view if_empty = {}) const;

 private:
  std::vector<bool> to_the_right_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace braid::cli
