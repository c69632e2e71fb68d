#include "input.h"
#include "permissions.h"
#include "subjects.h"

namespace braid::cli {
namespace {

constexpr Parameter kUser{"USER", "", "The user's name", Count::one, Names::users};
constexpr Parameter kHome{"--namespace",
                          "TENANT/NAME",
                          "Where the user's short topic names are, on every protocol",
                          Count::optional,
                          Names::namespaces,
                          "",
                          'n'};
constexpr Parameter kSuperuser{"--superuser", "", "May do anything"};
constexpr Parameter kNoPassword{"--no-password", "", "For a user who logs in by token or certificate alone"};
constexpr std::string_view kPasswordSource =
    "It asks for the password on a terminal, and otherwise reads it from stdin.";

Route user_route(const std::string& name) { return Route("users") / name; }

Json new_password(const std::string& user, const Arguments& arguments) {
  if (arguments.has("--no-password")) return "";
  if (!input_is_terminal() || !can_ask()) return utf8("the password", read_secret("-"));
  const std::string password = ask_secret(concat("New password of ", user));
  if (password.empty()) throw Failure(Exit::usage, "the password is empty; for a user without one, add --no-password");
  if (ask_secret("Once more") != password) throw Failure(Exit::failed, "the passwords differ; nothing was changed");
  return utf8("the password", password);
}

Table user_table(const std::vector<Json>& users) {
  Table table({"USER", "NAMESPACE", "SUPERUSER", "PASSWORD", "SCRAM"});
  for (const Json& each : users) {
    table.add({each["name"].text(), each["namespace"].text(), yes_or_no(each["superuser"]),
               each["from_settings"].flag() ? "in settings" : yes_or_no(each["has_password"]),
               join(each["scram"].texts())});
  }
  return table;
}

void list(const Arguments& arguments, Api& api) {
  const Json users = api.get(Route("users"))["users"];
  if (!printed_json(arguments, users)) user_table(users.items()).print("No users.");
}

void describe(const Arguments& arguments, Api& api) {
  const Json user = api.get(user_route(arguments.text("USER")));
  const Json permissions = api.get(Route("permissions").with("user", arguments.text("USER")))["permissions"];
  Json::Members both = user.members();
  both.emplace_back("permissions", permissions);
  if (printed_json(arguments, Json::object(both))) return;
  user_table({user}).print();
  print_below(permission_table(permissions.items()));
}

void create(const Arguments& arguments, Api& api) {
  const std::string name = arguments.text("USER");
  Json::Members body{{"superuser", arguments.has("--superuser")}};
  if (arguments.has("--namespace")) body.emplace_back("namespace", chosen_namespace(arguments));
  // First, so that nobody types a new password twice only to hear that their own is wrong.
  const bool was_open = !api.get(Route("me"))["secured"].flag();
  if (was_open && arguments.has("--superuser") && arguments.has("--no-password")) {
    throw Failure(Exit::usage, "the first superuser needs a password, or nobody could log in");
  }
  if (was_open && name.find(':') != std::string::npos) {
    throw Failure(Exit::usage, "the first user's name may have no colon, or this command could not log in with it");
  }
  if (!arguments.has("--no-password")) body.emplace_back("password", new_password(name, arguments));
  api.send("PUT", user_route(name), Json::object(body));
  report(arguments, concat("Created ", arguments.has("--superuser") ? "superuser " : "user ", name, '.',
                           was_open ? " From now on, every client must log in." : ""));
  if (arguments.has("--namespace")) warn_if_absent(namespace_route(chosen_namespace(arguments)), api);
}

void update(const Arguments& arguments, Api& api) {
  arguments.allow_one_of({"--superuser", "--no-superuser"});
  arguments.allow_one_of({"--namespace", "--no-namespace"});
  Json::Members body;
  if (arguments.has("--superuser") || arguments.has("--no-superuser"))
    body.emplace_back("superuser", arguments.has("--superuser"));
  if (arguments.has("--namespace")) body.emplace_back("namespace", chosen_namespace(arguments));
  if (arguments.has("--no-namespace")) body.emplace_back("namespace", "");
  if (body.empty()) throw Failure(Exit::usage, "give something to change; see braid users update --help");
  api.send("PATCH", user_route(arguments.text("USER")), Json::object(body));
  report(arguments, concat("Changed user ", arguments.text("USER"), '.'));
  if (arguments.has("--namespace")) warn_if_absent(namespace_route(chosen_namespace(arguments)), api);
}

void change_password(const Arguments& arguments, Api& api) {
  const std::string name = arguments.has("USER") ? arguments.text("USER") : api.get(Route("me"))["name"].text();
  if (name.empty()) throw Failure(Exit::usage, "USER is missing, and you are not logged in");
  api.get(user_route(name));
  api.send("PATCH", user_route(name), Json::object({{"password", new_password(name, arguments)}}));
  report(arguments, concat(arguments.has("--no-password") ? "Removed" : "Changed", " the password of ", name, '.'));
}

void remove(const Arguments& arguments, Api& api) {
  const std::string name = arguments.text("USER");
  api.get(user_route(name));
  confirm(arguments, concat("Delete user ", name, ", with their permissions and connections?"));
  api.send("DELETE", user_route(name));
  report(arguments, concat("Deleted user ", name, '.'));
}

void show_identity(const Arguments& arguments, Api& api) {
  const Json me = api.get(Route("me"));
  if (printed_json(arguments, me)) return;
  const char* rights = !me["secured"].flag()    ? "all: the broker is open until it has a user"
                       : me["superuser"].flag() ? "all: a superuser"
                       : me["monitors"].flag()  ? "monitoring, and what braid permissions list shows"
                                                : "what braid permissions list shows";
  Table facts;
  facts.add({"User", me["name"].text()});
  facts.add({"Namespace", me["namespace"].text()});
  facts.add({"Rights", rights});
  facts.print();
}

void create_token(const Arguments& arguments, Api& api) {
  Json::Members body;
  if (arguments.has("USER")) body.emplace_back("user", utf8("USER", arguments.text("USER")));
  if (arguments.has("--life")) body.emplace_back("life_ms", read_duration("--life", arguments.text("--life")));
  const Json issued = api.send("POST", Route("tokens"), Json::object(body));
  if (printed_json(arguments, issued)) return;
  say(issued["token"].text());
  if (output_is_terminal()) note(concat("It expires at ", time_text(issued["expires_at"].number()), '.'));
}

}  // namespace

Subject user_commands() {
  return {
      "users",
      "Manage the users that all protocols share",
      {{"users list", "List users", {}, "", {"braid users list"}, list},
       {"users describe",
        "Show a user and their permissions",
        {kUser},
        "",
        {"braid users describe acme-app"},
        describe},
       {"users create",
        "Create a user; the first, a superuser, secures the broker",
        {{"USER", "", "The user's name", Count::one}, kSuperuser, kHome, kNoPassword},
        kPasswordSource,
        {"braid users create ops --superuser", "braid users create acme-app --namespace acme/prod < acme-app.password"},
        create},
       {"users update",
        "Change a user's namespace or rank",
        {kUser,
         kHome,
         {"--no-namespace", "", "Use each protocol's default namespace"},
         kSuperuser,
         {"--no-superuser", "", "Has only the permissions granted"}},
        "",
        {"braid users update acme-app --namespace acme/test"},
        update},
       {"users passwd",
        "Change a password",
        {{"USER", "", "Whose (default: your own)", Count::optional, Names::users}, kNoPassword},
        kPasswordSource,
        {"braid users passwd", "braid users passwd acme-app < new.password"},
        change_password},
       {"users delete",
        "Delete a user, with their permissions and connections",
        {kUser, kYes},
        "",
        {"braid users delete acme-app"},
        remove}}};
}

Command whoami_command() {
  return {"whoami",     "Show who the broker takes you for", {}, "", {"braid whoami", "braid whoami --user acme-app"},
          show_identity};
}

Subject token_commands() {
  return {"tokens",
          "Issue JWTs",
          {{"tokens create",
            "Print a JWT, which works wherever a password does",
            {{"USER", "", "Whose (default: your own)", Count::optional, Names::users},
             {"--life", "DURATION", "How long it is valid, such as 1h or 30d"}},
            "",
            {"braid tokens create acme-app --life 30d > acme-app.jwt",
             "export BRAID_TOKEN=$(braid tokens create --user ops --life 8h)"},
            create_token}}};
}

}  // namespace braid::cli
