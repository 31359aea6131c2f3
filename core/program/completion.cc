#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/text.h"
#include "core/program/outline.h"

namespace lockstep {
namespace {

// Of a value such as table|json; otherwise empty.
std::string ChoicesOf(const Outline::Argument& argument) {
  return absl::StrContains(argument.value, '|') ? absl::StrReplaceAll(argument.value, {{"|", " "}})
                                                : "";
}

std::string FunctionOf(const Outline& program) {
  return "_" + absl::StrReplaceAll(program.path, {{"-", "_"}});
}

// What it leaves unanswered, the shell completes with files' names.
constexpr string_view kFunction = R"sh(@NAME@() {
  local command='@PROGRAM@' word words='' now=${COMP_WORDS[COMP_CWORD]}
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$command $word" in
      @PATHS@) command="$command $word" ;;
    esac
  done
  case "$command ${COMP_WORDS[COMP_CWORD - 1]}" in
@VALUES@    *)
      case "$command $now" in
@WORDS@      esac
      ;;
  esac
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$words" -- "$now"))
}
complete -o default -F @NAME@ @PROGRAM@
)sh";

std::string FishWord(string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
}

}  // namespace

std::string BashCompletion(const Outline& program) {
  std::vector<std::string> paths;
  std::string values;
  std::string words;
  for (const Outline* command : program.Flattened()) {
    paths.push_back(absl::StrCat("'", command->path, "'"));
    std::vector<std::string> options = {"--help"};
    for (const Outline::Argument& argument : command->arguments) {
      for (const std::string& name : argument.names) {
        options.push_back(name);
        if (argument.value.empty()) continue;
        absl::StrAppend(&values, "    '", command->path, " ", name, "') words='",
                        ChoicesOf(argument), "' ;;\n");
      }
    }
    // The innermost command first, since its parents' patterns match it too.
    std::vector<std::string> names;
    names.reserve(command->subcommands.size());
    for (const Outline& subcommand : command->subcommands) names.push_back(subcommand.name());
    words.insert(0, absl::StrCat("        '", command->path, " -'*) words='",
                                 absl::StrJoin(options, " "), "' ;;\n        '", command->path,
                                 " '*) words='", absl::StrJoin(names, " "), "' ;;\n"));
  }
  return absl::StrReplaceAll(kFunction, {{"@NAME@", FunctionOf(program)},
                                         {"@PROGRAM@", program.path},
                                         {"@PATHS@", absl::StrJoin(paths, " | ")},
                                         {"@VALUES@", values},
                                         {"@WORDS@", words}});
}

std::string ZshCompletion(const Outline& program) {
  // zsh calls this file as the function that it then defines.
  const std::string function = FunctionOf(program) + "_bash";
  return absl::StrCat(
      "#compdef ", program.path, "\nautoload -U +X bashcompinit && bashcompinit\n",
      absl::StrReplaceAll(BashCompletion(program), {{FunctionOf(program), function}}),
      "_bash_complete -o default -F ", function, "\n");
}

std::string FishCompletion(const Outline& program) {
  std::string script;
  for (const Outline* command : program.Flattened()) {
    const std::vector<std::string> path = absl::StrSplit(command->path, ' ');
    std::string start = "complete -c " + program.path;
    for (size_t i = 1; i < path.size(); ++i)
      absl::StrAppend(&start, " -n '__fish_seen_subcommand_from ", path[i], "'");
    const std::string names = absl::StrJoin(
        command->subcommands, " ", [](auto* out, auto& each) { out->append(each.name()); });
    for (const Outline& subcommand : command->subcommands) {
      absl::StrAppend(&script, start, " -n 'not __fish_seen_subcommand_from ", names, "' -f -a ",
                      subcommand.name(), " -d ", FishWord(subcommand.summary), "\n");
    }
    for (const Outline::Argument& argument : command->arguments) {
      if (argument.names.empty()) continue;
      script += start;
      for (const std::string& name : argument.names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      const std::string choices = ChoicesOf(argument);
      if (!argument.value.empty())
        script += choices.empty() ? " -r" : " -x -a " + FishWord(choices);
      absl::StrAppend(&script, " -d ", FishWord(argument.help), "\n");
    }
  }
  return script;
}

}  // namespace lockstep
