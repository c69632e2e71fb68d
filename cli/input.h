#pragma once
#include <cstddef>
#include <optional>
#include <string>

namespace braid::cli {

// A file, or stdin for "-". Whatever goes wrong is thrown as a Failure that names it.
class Input {
 public:
  explicit Input(const std::string& path);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  // All of its bytes, unchanged.
  std::string read_all(std::size_t limit);
  // Without its LF or CRLF, and the first without a byte order mark. Nothing at the end.
  std::optional<std::string> read_line(std::size_t limit);
  // Whether read_line() would have to wait for the writer.
  bool would_wait();

  const std::string& name() const { return name_; }
  std::size_t line_number() const { return line_number_; }

 private:
  void fill();
  bool has_line();

  std::string name_;
  int descriptor_;
  std::string buffer_;
  std::size_t start_ = 0;     // Of the next line.
  std::size_t searched_ = 0;  // There is no line end between start_ and this.
  std::size_t line_number_ = 0;
  bool ended_ = false;
};

// The one line that a file holds, such as a password.
std::string read_secret(const std::string& path);

}  // namespace braid::cli
