#pragma once
#include <memory>

#include "access/editor.h"

namespace braid::access {

// The users and grants as `actor` may see and change them.
std::unique_ptr<Users> make_users(const Directory& directory, const Rights& rights, Editor& editor, Actor actor);

}  // namespace braid::access
