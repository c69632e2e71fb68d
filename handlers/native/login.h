#pragma once
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "native/fields.h"
#include "native/link.h"

namespace braid::native {

// Answers CONNECT, which gives the link its client, and asks for new credentials before the old ones expire.
class Login {
 public:
  explicit Login(Link& link) : link_(link) {}

  void on_connect(const Fields& command);
  void on_auth_response(const Fields& command);

 private:
  void check(std::string_view method, std::string_view data, void (Login::*accepted)(Identity));
  void admit(Identity identity);
  void renew(Identity identity);
  void plan_refresh(Timestamp expires_at);
  void refuse(const Refusal& refusal);

  Link& link_;
  std::string client_version_;
  std::string method_;
  bool refreshes_ = false;
  std::optional<ReadingPause> checking_;
  std::unique_ptr<Timer> refresh_;
  Lifetime lifetime_;
};

}  // namespace braid::native
