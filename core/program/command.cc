#include "core/program/command.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "absl/strings/str_join.h"
#include "core/base/release.h"
#include "core/base/text.h"
#include "core/program/outline.h"

namespace lockstep {
namespace {

Outline OutlineOf(const CLI::App& app, const std::string& path) {
  Outline outline{.path = path, .summary = app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr()) continue;
    Outline::Argument& argument = outline.arguments.emplace_back(
        Outline::Argument{.value = option->get_expected_max() == 0 ? "" : option->get_type_name(),
                          .help = option->get_description(),
                          .required = option->get_required(),
                          .repeats = option->get_expected_max() > 1});
    for (const std::string& name : option->get_snames()) argument.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) argument.names.push_back("--" + name);
  }
  const std::string footer = app.get_footer();
  for (const string_view line : Lines(footer)) {
    if (absl::StartsWith(line, "  ")) outline.examples.emplace_back(Trim(line));
  }
  for (const CLI::App* subcommand : app.get_subcommands({}))
    outline.subcommands.push_back(OutlineOf(*subcommand, path + " " + subcommand->get_name()));
  return outline;
}

// Like --version, it ends the parse before anything is found to be missing.
void DeclareGenerate(CLI::App& app) {
  const auto generate = [&app](const std::string& what) {
    const std::map<std::string, std::string (*)(const Outline&)> generators = {
        {"man", ManPage},
        {"markdown", MarkdownManual},
        {"bash", BashCompletion},
        {"zsh", ZshCompletion},
        {"fish", FishCompletion}};
    if (!generators.contains(what))
      throw CLI::ValidationError("--generate takes man, markdown, bash, zsh or fish");
    std::cout << generators.at(what)(OutlineOf(app, app.get_name()));
    throw CLI::Success();
  };
  app.add_option_function<std::string>("--generate", generate,
                                       "Print its manual, or a shell's completion for it")
      ->type_name("man|markdown|bash|zsh|fish");
}

}  // namespace

Command Command::Subcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(1);
  CLI::App* subcommand = app_->add_subcommand(name, summary);
  subcommand->footer("")->require_subcommand(0)->fallthrough();
  return {*subcommand, *chosen_};
}

Command& Command::Examples(const std::vector<std::string>& lines) {
  app_->footer("Examples:\n  " + absl::StrJoin(lines, "\n  ") + "\n");
  return *this;
}

Command& Command::Option(const std::string& name, const std::string& value_name, std::string& value,
                         const std::string& help) {
  app_->add_option(name, value, help)->type_name(value_name);
  return *this;
}

Command& Command::Option(const std::string& name, const std::string& value_name, uint32_t& value,
                         const std::string& help) {
  app_->add_option(name, value, help)->type_name(value_name);
  return *this;
}

Command& Command::Option(const std::string& name, const std::string& value_name,
                         std::vector<std::string>& values, const std::string& help) {
  // Each word is kept as typed: CLI11's own conversion would split "[a,b]".
  CLI::Option* option = app_->add_option(
      name,
      [&values](const CLI::results_t& words) {
        values = words;
        return true;
      },
      help);
  option->type_name(value_name)->take_all();
  if (option->get_positional()) option->expected(1, -1)->allow_extra_args();
  return *this;
}

Command& Command::Choice(const std::string& name, const std::vector<std::string>& choices,
                         std::string& value, const std::string& help) {
  app_->add_option(name, value, help)
      ->type_name(absl::StrJoin(choices, "|"))
      ->check(CLI::IsMember(choices).description(""));
  return *this;
}

Command& Command::Flag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag(name, value, help);
  return *this;
}

Command& Command::JsonFlag(bool& json) {
  app_->add_option_function<std::string>(
          "-o,--output", [&json](const std::string& format) { json = format == "json"; },
          "How to print the result")
      ->type_name("table|json")
      ->check(CLI::IsMember({"table", "json"}).description(""));
  return *this;
}

Command& Command::Required() {
  app_->get_options().back()->required();
  return *this;
}

Command& Command::SubcommandIsOptional() {
  app_->require_subcommand(0, 1);
  return *this;
}

void Command::Runs(Action action) {
  // A subcommand's callback comes before its parent's, and the innermost action is the one meant.
  app_->callback([chosen = chosen_, action = std::move(action)] {
    if (!*chosen) *chosen = action;
  });
}

int RunProgram(int argc, char** argv, const std::string& name, const std::string& summary,
               const std::function<void(Command&)>& declare) {
  CLI::App app(summary, name);
  app.set_version_flag("--version", absl::StrCat(name, " ", Release()));
  Command::Action chosen;
  Command program(app, chosen);
  declare(program);
  DeclareGenerate(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    std::vector<std::string> commands;
    for (const CLI::App* command : app.get_subcommands({})) commands.push_back(command->get_name());
    const std::vector<std::string> unused = app.remaining();
    if (!commands.empty() && app.get_subcommands().empty() && !unused.empty() &&
        !unused[0].starts_with('-')) {
      std::cerr << name << ": unknown command " << Quote(unused[0])
                << Suggestion(unused[0], commands) << "; see --help\n";
    } else {
      std::cerr << name << ": " << Printable(error.what()) << "; see --help\n";
    }
    return kExitCouldNotRun;
  }
  const absl::StatusOr<ExitCode> code = chosen();
  if (!code.ok()) {
    std::cerr << name << ": " << Printable(code.status().message(), "\n") << "\n";
    return kExitCouldNotRun;
  }
  if (!std::cout.flush()) {
    std::cerr << name << ": cannot write to standard output; is its disk full?\n";
    return kExitCouldNotRun;
  }
  return *code;
}

}  // namespace lockstep
