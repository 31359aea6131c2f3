#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "core/manifest/formats.h"
#include "core/manifest/switch_words.h"
#include "deploy/reference/keys.h"

// The schema offers keys and words, and finds those that are misspelt. Other values are left to
// `lockstep lint`, since an editor's YAML gives scalars other types than Lockstep does.
namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

Json AnyOf(std::initializer_list<Json> schemas) { return {{"anyOf", Json::array_t(schemas)}}; }
Json Scalar() { return {{"type", {"string", "number", "boolean"}}}; }
Json Nothing() { return {{"type", "null"}}; }

// JSON Schema's patterns have no flag for that.
Json InAnyCase(const std::vector<std::string>& words) {
  std::string pattern;
  for (const char c : absl::StrJoin(words, "|")) {
    pattern += absl::ascii_islower(c) ? std::string{'[', c, absl::ascii_toupper(c), ']'}
                                      : std::string(1, c);
  }
  return {{"type", "string"}, {"pattern", "^(" + pattern + ")$"}};
}

Json Words(const Key& key) {
  std::vector<std::string> all = key.words;
  all.insert(all.end(), key.synonyms.begin(), key.synonyms.end());
  const bool is_switch = std::ranges::any_of(
      all, [](const std::string& word) { return ParseSwitch(word).has_value(); });
  all.emplace_back("unmanaged");
  if (!is_switch) return AnyOf({{{"enum", key.words}}, InAnyCase(all)});
  for (const auto& [on, off] : kSwitchWords) all.insert(all.end(), {on, off});
  return AnyOf({{{"enum", key.words}}, InAnyCase(all), {{"type", {"boolean", "integer"}}}});
}

Json ObjectOf(const std::vector<Key>& keys);

Json ValueOf(const Key& key) {
  if (key.name == "match" || key.name == "when") return Json::object();
  if (!key.keys.empty()) {
    const bool has_short_form = std::ranges::any_of(key.keys, &Key::is_short_form);
    return AnyOf(
        {ObjectOf(key.keys), has_short_form ? Scalar() : InAnyCase({"unmanaged"}), Nothing()});
  }
  const Json value = key.words.empty() ? Scalar() : Words(key);
  return key.is_list ? AnyOf({value, {{"type", "array"}, {"items", value}}}) : value;
}

Json ObjectOf(const std::vector<Key>& keys) {
  Json object = {{"type", "object"}, {"additionalProperties", false}};
  for (const Key& key : keys) {
    Json& schema = object["properties"][key.name] = ValueOf(key);
    if (!key.entries.empty()) {
      schema = AnyOf({{{"type", "object"}, {"additionalProperties", schema}},
                      InAnyCase({"unmanaged"}),
                      Nothing()});
    }
    schema["description"] = key.meaning + (key.takes.empty() ? "" : " Takes " + key.takes + ".");
  }
  return object;
}

Json DocumentOf(const std::vector<Key>& keys) {
  Json document = ObjectOf(keys);
  document["patternProperties"]["^x-"] = Json::object();
  document["required"] = {keys.front().name};
  return document;
}

}  // namespace

std::string JsonSchema(const std::vector<Key>& layer, const std::vector<Key>& fleet) {
  return Json{{"$schema", "http://json-schema.org/draft-07/schema#"},
              {"title", "Lockstep manifest"},
              {"if", {{"required", {"kind"}}}},
              {"then", DocumentOf(fleet)},
              {"else", DocumentOf(layer)}}
             .dump(1) +
         "\n";
}

}  // namespace lockstep
