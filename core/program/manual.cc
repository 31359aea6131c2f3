#include "absl/strings/str_join.h"
#include "core/base/release.h"
#include "core/program/markup.h"
#include "core/program/outline.h"

namespace lockstep {
namespace {

constexpr string_view kExitStatus =
    "0 if all is in order; 1 if it could not run; 2 if something is drifted, pending, blocked or "
    "failed; 3 if nothing is, but something is unknown or stale.";

std::string Spelt(const Outline::Argument& argument) {
  const std::string names = absl::StrJoin(argument.names, ", ");
  return absl::StrCat(names, names.empty() || argument.value.empty() ? "" : " ", argument.value,
                      argument.repeats && names.empty() ? "..." : "");
}

std::string Usage(const Outline& command) {
  std::string usage = command.path;
  bool has_options = false;
  for (const Outline::Argument& argument : command.arguments) {
    if (argument.required) {
      absl::StrAppend(&usage, " ", Spelt(argument));
    } else if (argument.names.empty()) {
      absl::StrAppend(&usage, " [", Spelt(argument), "]");
    } else {
      has_options = true;
    }
  }
  return absl::StrCat(usage, has_options ? " [OPTION...]" : "",
                      command.subcommands.empty() ? "" : " COMMAND");
}

std::string RoffBody(const Outline& command) {
  std::string text =
      absl::StrCat(".B ", Roff(Usage(command)), "\n.PP\n", Roff(command.summary), "\n");
  for (const Outline::Argument& argument : command.arguments)
    absl::StrAppend(&text, ".TP\n.B ", Roff(Spelt(argument)), "\n", Roff(argument.help), "\n");
  if (command.examples.empty()) return text;
  text += ".PP\n.EX\n";
  for (const std::string& example : command.examples) absl::StrAppend(&text, Roff(example), "\n");
  return text + ".EE\n";
}

}  // namespace

std::string ManPage(const Outline& program) {
  std::string page = absl::StrCat(
      ".TH ", absl::AsciiStrToUpper(program.path), R"( 1 "" "Lockstep )", Release(),
      "\"\n.ad l\n.nh\n.SH NAME\n", program.path, " \\- ", Roff(program.summary),
      "\n.SH SYNOPSIS\n", RoffBody(program), program.subcommands.empty() ? "" : ".SH COMMANDS\n");
  for (const Outline* command : program.Flattened()) {
    if (command != &program)
      absl::StrAppend(&page, ".SS ", Roff(command->path), "\n", RoffBody(*command));
  }
  return absl::StrCat(page, ".SH EXIT STATUS\n", kExitStatus,
                      "\n.SH SEE ALSO\n.BR lockstep\\-manifest (5),\nand the manual in the package "
                      "lockstep, under /usr/share/doc/lockstep.\n");
}

std::string MarkdownManual(const Outline& program) {
  std::string page;
  for (const Outline* command : program.Flattened()) {
    absl::StrAppend(&page, command == &program ? "\n## " : "\n### ", command->path, "\n\n`",
                    Usage(*command), "`\n\n", command->summary,
                    command->summary.ends_with('.') ? "\n" : ".\n",
                    command->arguments.empty() ? "" : "\n| Argument | Meaning |\n|---|---|\n");
    for (const Outline::Argument& argument : command->arguments) {
      absl::StrAppend(&page, "| `", TableCell(Spelt(argument)), "` | ", TableCell(argument.help),
                      " |\n");
    }
  }
  return page;
}

}  // namespace lockstep
