#include "core/manifest/layer_reader.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/manifest/fleet_document.h"
#include "core/manifest/formats.h"
#include "core/manifest/host_list.h"
#include "core/manifest/match.h"

namespace lockstep {
namespace {

using Kind = YamlNode::Kind;

absl::Status CheckLabelCondition(string_view key, string_view value) {
  return key == "node" ? ExpandHostList(value).status() : ValidateLabel(key, value);
}

absl::Status CheckFactCondition(string_view key, string_view value) {
  const std::vector<std::string> facts = {"os", "arch", "kernel", "driver", "cuda"};
  if (std::ranges::count(facts, key) > 0) return Canonical(v1::FORMAT_LINE, value).status();
  return absl::InvalidArgumentError(absl::StrCat("unknown fact ", Quote(key),
                                                 Suggestion(key, facts), "; the facts are ",
                                                 absl::StrJoin(facts, ", ")));
}

// Reads the keys that say what a layer is, and hands its sections to a SettingsReader.
class LayerReader {
 public:
  LayerReader(const YamlFile& file, v1::Layer& layer, Diagnostics& diagnostics)
      : file_(file), layer_(layer), diagnostics_(diagnostics) {}

  void Read(const YamlNode& document, SettingsReader& settings) {
    if (document.kind != Kind::kMap) {
      return Error(document, "a manifest is a map of keys, starting with \"name: ...\"");
    }
    layer_.set_line(document.line);
    for (const YamlNode::Entry& entry : document.entries) {
      const std::string& key = entry.key->text;
      if (const Field* section = v1::Manifest::descriptor()->FindFieldByName(key)) {
        settings.ReadField(*section, entry);
      } else if (key == "match") {
        ReadConditions(*entry.value, CheckLabelCondition, *layer_.mutable_match());
      } else if (key == "when") {
        ReadConditions(*entry.value, CheckFactCondition, *layer_.mutable_when());
      } else if (!absl::StartsWith(key, "x-")) {  // a place for anchors
        ReadHeader(entry);
      }
    }
    if (document.Find("name") == nullptr) {
      Error(document, "this layer has no name; add a line such as \"name: base\"");
    }
    const auto is_confidential = [](const v1::Setting& setting) {
      return setting.sensitive() || setting.names_secret();
    };
    if (!layer_.when().empty() && std::ranges::any_of(layer_.settings(), is_confidential)) {
      Error(*document.Find("when"), "a node could claim any facts, so `when` cannot guard ",
            "sensitive content; move that to a layer which selects its nodes by `match`");
    }
  }

 private:
  void Error(const YamlNode& node, const auto&... parts) {
    diagnostics_.Error(file_.Where(node), parts...);
  }

  void ReadHeader(const YamlNode::Entry& entry) {
    const std::string& key = entry.key->text;
    std::vector<std::string> keys = {"name", "description", "priority", "mode", "schema"};
    if (std::ranges::count(keys, key) == 0) {
      keys.insert(keys.end(), {"match", "when"});
      std::ranges::copy(KeysOf(*v1::Manifest::descriptor()), std::back_inserter(keys));
      const std::string suggestion = Suggestion(key, keys);
      return Error(*entry.key, "unknown key ", Quote(key), suggestion,
                   suggestion.empty() ? "; the keys here are " + absl::StrJoin(keys, ", ") : "");
    }
    if (entry.value->kind != Kind::kScalar)
      return Error(*entry.key, Quote(key), " needs one value");
    if (const absl::Status status = SetHeader(key, entry.value->text); !status.ok()) {
      Error(*entry.value, status.message());
    }
  }

  absl::Status SetHeader(const std::string& key, const std::string& text) {
    if (key == "name") {
      ASSIGN_OR_RETURN(*layer_.mutable_name(), Canonical(v1::FORMAT_LINE, text));
    } else if (key == "mode") {
      const Field& field = *v1::Layer::descriptor()->FindFieldByName(key);
      ASSIGN_OR_RETURN(const std::string mode, CanonicalValue(field, text));
      StoreValue(field, mode, layer_);
    } else if (key == "priority") {
      int32_t priority = 0;
      if (!absl::SimpleAtoi(text, &priority)) {
        return absl::InvalidArgumentError(Quote(text) + " is not a whole number, such as 10");
      }
      layer_.set_priority(priority);
    } else if (key == "schema" && text != "1") {
      return absl::InvalidArgumentError(absl::StrCat(
          "this release reads schema 1, not ", Quote(text), "; upgrade Lockstep, or write 1"));
    }
    return absl::OkStatus();
  }

  void ReadConditions(const YamlNode& map, absl::Status (*check)(string_view, string_view),
                      Conditions& conditions) {
    if (map.kind != Kind::kMap && map.kind != Kind::kNull) {
      return Error(map, "this takes a map, such as {role: training}");
    }
    for (const auto& [key, given] : map.entries) {
      v1::Condition& condition = *conditions.Add();
      condition.set_key(key->text);
      condition.set_negated(given->entries.size() == 1 && given->Find("not") != nullptr);
      const YamlNode* value = condition.negated() ? given->Find("not") : given;
      for (const YamlNode* item : value->items.empty() ? std::vector{value} : value->items) {
        if (item->kind != Kind::kScalar) {
          Error(*key, Quote(key->text), " takes a value, a list of values, or {not: ...}");
        } else if (const absl::Status status = check(key->text, item->text); !status.ok()) {
          Error(*item, status.message());
        }
        condition.add_values(item->text);
      }
    }
  }

  const YamlFile& file_;
  v1::Layer& layer_;
  Diagnostics& diagnostics_;
};

}  // namespace

void ReadLayers(const YamlFile& file, const std::string& stored_name,
                const AttachmentReader& read_attachment, LayerSet& out, Diagnostics& diagnostics) {
  for (const YamlNode* document : file.documents()) {
    if (IsFleetDocument(*document)) continue;
    v1::Layer& layer = out.layers.emplace_back();
    layer.set_file(Printable(stored_name));
    layer.set_mode(v1::MODE_AUDIT);
    SettingsReader settings(file, read_attachment, layer, out.attachments, diagnostics);
    LayerReader(file, layer, diagnostics).Read(*document, settings);
  }
}

}  // namespace lockstep
