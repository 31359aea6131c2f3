// The TOML half of documents.h. toml++ is slow to compile, so no other file includes it.

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/impl/preprocessor.h>
// A table such as "[?" breaks what its parser assumes, though the parser goes on to refuse it.
#undef TOML_ASSERT_ASSUME
#define TOML_ASSERT_ASSUME(condition) static_assert(true)
#include <toml++/toml.h>

#include <algorithm>
#include <span>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "plugins/containers/documents.h"

namespace lockstep::containers {
namespace {

absl::StatusOr<toml::table> Parse(string_view text) {
  toml::parse_result parsed = toml::parse(std::string_view(text.data(), text.size()));
  if (parsed) return std::move(parsed).table();
  return absl::FailedPreconditionError(absl::StrCat(
      "is not valid TOML, so it is left alone; mend line ", parsed.error().source().begin.line));
}

// Tables come out sorted by key. No engine has a setting that is a date.
Json ToJson(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) object[std::string(key.str())] = ToJson(value);
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json items = Json::array();
    for (const toml::node& item : *array) items.push_back(ToJson(item));
    return items;
  }
  if (node.is_boolean()) return node.value_or(false);
  if (node.is_integer()) return node.value_or(int64_t{0});
  if (node.is_floating_point()) return node.value_or(0.0);
  return node.value_or(std::string());
}

// Whatever their order, and less empty tables.
nlohmann::json Leaves(const Json& document) {
  nlohmann::json leaves = nlohmann::json::object();
  const Json flat = document.flatten();
  for (const auto& [pointer, value] : flat.items()) {
    if (!value.is_null()) leaves[pointer] = value.dump();
  }
  return leaves;
}

std::string Dotted(std::span<const std::string> key) {
  return absl::StrJoin(key, ".", [](std::string* out, const std::string& name) {
    *out += IsMadeOf(name, "_-") ? name : Json(name).dump();
  });
}

// toml++ counts columns in characters, from 1.
size_t OffsetOf(string_view text, toml::source_position position) {
  size_t offset = 0;
  for (size_t line = 1; line < position.line && offset < text.size(); ++offset)
    line += text[offset] == '\n' ? 1 : 0;
  for (size_t column = 1; column < position.column && offset < text.size(); ++column) {
    ++offset;
    while (offset < text.size() && (static_cast<uint8_t>(text[offset]) & 0xC0U) == 0x80) ++offset;
  }
  return offset;
}

std::string Splice(string_view text, const toml::source_region& region, string_view replacement) {
  return absl::StrCat(text.substr(0, OffsetOf(text, region.begin)), replacement,
                      text.substr(OffsetOf(text, region.end)));
}

// After the table's last value, and indented as that is.
std::string AddLine(string_view text, const toml::table& table, string_view line) {
  toml::source_region last = table.source();
  last.end = last.begin;
  for (const auto& [key, value] : table) {
    if (value.is_value() && value.source().end.line > last.end.line) last = value.source();
  }
  const string_view model = text.substr(OffsetOf(text, {last.begin.line, 1}));
  const toml::source_position next{last.end.line + 1, 1};
  return Splice(text, {next, next},
                absl::StrCat(model.substr(0, model.find_first_not_of(" \t")), line, "\n"));
}

// TOML has several ways to write a table, and each takes a new key differently.
std::vector<std::string> Attempts(std::string text, const toml::table& root, const Key& key,
                                  const Json& value) {
  if (!text.empty() && text.back() != '\n') text += '\n';
  std::vector<const toml::table*> tables = {&root};
  while (tables.size() < key.size()) {
    const auto* next = tables.back()->get_as<toml::table>(key[tables.size() - 1]);
    if (next == nullptr) break;
    tables.push_back(next);
  }
  const bool has_table = tables.size() == key.size();
  if (const toml::node* old = has_table ? tables.back()->get(key.back()) : nullptr) {
    const toml::source_region& region = old->source();
    if (!value.is_null()) return {Splice(text, region, value.dump())};
    return {Splice(text, {{region.begin.line, 1}, {region.end.line + 1, 1}}, "")};
  }
  const std::span<const std::string> names(key);
  const auto line = [&](size_t from) {
    return absl::StrCat(Dotted(names.subspan(from)), " = ", value.dump());
  };
  const size_t depth = key.size() - 1;
  if (depth == 0) return {absl::StrCat(line(0), "\n", text)};
  std::vector<std::string> attempts;
  if (has_table) attempts.push_back(AddLine(text, *tables.back(), line(depth)));
  attempts.push_back(absl::StrCat(text, text.empty() ? "[" : "\n[", Dotted(names.first(depth)),
                                  "]\n", line(depth), "\n"));
  for (size_t i = tables.size(); i-- > 0;) attempts.push_back(AddLine(text, *tables[i], line(i)));
  return attempts;
}

}  // namespace

absl::StatusOr<Json> ParseToml(string_view text) {
  ASSIGN_OR_RETURN(const toml::table root, Parse(text));
  return ToJson(root);
}

absl::StatusOr<std::string> SetInToml(string_view text, const Key& key, const Json& value) {
  ASSIGN_OR_RETURN(const toml::table root, Parse(text));
  const Json document = ToJson(root);
  if (At(document, key) == value) return std::string(text);
  ASSIGN_OR_RETURN(const Json wanted, With(document, key, value));
  // An edit is taken only if it reads back as the same document but for that key.
  for (std::string& attempt : Attempts(std::string(text), root, key, value)) {
    const absl::StatusOr<Json> edited = ParseToml(attempt);
    if (edited.ok() && Leaves(*edited) == Leaves(wanted)) return std::move(attempt);
  }
  return absl::FailedPreconditionError(absl::StrCat("has an inline table where ", Dotted(key),
                                                    " belongs; write that as a [table] instead"));
}

}  // namespace lockstep::containers
