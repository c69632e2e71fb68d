#include "shared.h"
#include "subjects.h"

// Each script only passes the line to the hidden command of completion.h, and quotes what comes back.
namespace braid::cli {
namespace {

constexpr std::string_view kBash = R"script(_braid() {
  local line=${COMP_LINE:0:COMP_POINT} head='' offer offers
  mapfile -t offers < <("${1/#\~/$HOME}" __complete "$line" 2>/dev/null)
  COMPREPLY=()
  if [[ ${offers[0]-} == files ]]; then
    compopt -o default
    return
  fi
  # Bash replaces only what follows the word's last ":" or "=".
  [[ ${line##* } != *[:=]"$2" ]] || { head=${line##* }; head=${head%"$2"}; }
  for offer in "${offers[@]:1}"; do
    offer=${offer%%$'\t'*}
    printf -v offer %q "${offer#"$head"}"
    COMPREPLY+=("$offer")
  done
}
complete -F _braid braid
)script";

constexpr std::string_view kZsh = R"script(#compdef braid
_braid() {
  local offer word meaning
  local -a offers described
  offers=("${(@f)$(${(Q)words[1]/#\~/$HOME} __complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)}")
  if [[ $offers[1] == files ]]; then
    _files
    return
  fi
  for offer in "${(@)offers[2,-1]}"; do
    word=${${offer%%$'\t'*}//\\/\\\\}
    meaning=${offer#*$'\t'}
    described+=("${word//:/\\:}${meaning:+:$meaning}")
  done
  _describe braid described
}
if [[ $funcstack[1] == _braid ]]; then _braid "$@"; else compdef _braid braid; fi
)script";

constexpr std::string_view kFish = R"script(function __braid_complete
    set -l program (commandline -opc)[1]
    set -l offers ($program __complete (commandline -cp | string collect) 2>/dev/null)
    if test "$offers[1]" = files
        __fish_complete_path (commandline -ct)
    else
        string join -- \n $offers[2..]
    end
end
complete -c braid -f -a '(__braid_complete)'
)script";

void print_script(const Arguments& arguments, Api&) {
  const std::string shell = arguments.text("SHELL");
  print(shell == "bash" ? kBash : shell == "zsh" ? kZsh : kFish);
}

}  // namespace

Command completion_command() {
  return {"completion",
          "Print a shell's completion script",
          {{"SHELL", "", "The shell", Count::one, Names::none, "bash,zsh,fish"}},
          "It completes commands and options, and the broker's topics, subscriptions, namespaces and users.\n"
          "Put the line for your shell in its start-up file; in zsh, after compinit.",
          {"source <(braid completion bash)", "source <(braid completion zsh)", "braid completion fish | source"},
          print_script,
          false};
}

}  // namespace braid::cli
