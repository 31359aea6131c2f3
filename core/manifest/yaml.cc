#include "core/manifest/yaml.h"

#include <yaml.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

using Kind = YamlNode::Kind;

constexpr size_t kMostLevels = 64;
constexpr size_t kMostValues = 1'000'000;
constexpr size_t kMostText = 4 * kLargestManifestFile;

string_view View(const yaml_char_t* text) {
  return absl::NullSafeStringView(reinterpret_cast<const char*>(text));
}

bool IsMergeKey(const YamlNode& key) { return key.plain && key.text == "<<"; }

// What a node amounts to with its aliases expanded.
struct Extent {
  size_t values = 0;
  size_t text = 0;
  size_t levels = 0;
};

// Turns libyaml's events into trees. Its methods return false after reporting an error.
class TreeBuilder {
 public:
  TreeBuilder(const std::string& file, std::deque<YamlNode>& nodes, Diagnostics& diagnostics)
      : file_(file), nodes_(nodes), diagnostics_(diagnostics) {}

  bool Take(const yaml_event_t& event) {
    line_ = static_cast<uint32_t>(event.start_mark.line + 1);
    column_ = static_cast<uint32_t>(event.start_mark.column + 1);
    // NOLINTBEGIN(*-union-access): libyaml's events are a tagged union.
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return TakeScalar(event);
      case YAML_SEQUENCE_START_EVENT:
        return Open(Kind::kList, event.data.sequence_start.anchor, event.data.sequence_start.tag);
      case YAML_MAPPING_START_EVENT:
        return Open(Kind::kMap, event.data.mapping_start.anchor, event.data.mapping_start.tag);
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return Close();
      case YAML_ALIAS_EVENT:
        return TakeAlias(View(event.data.alias.anchor));
      default:
        return true;
    }
    // NOLINTEND(*-union-access)
  }

  std::vector<const YamlNode*> TakeDocuments() { return std::move(documents_); }

 private:
  struct Finished {
    const YamlNode* node;
    Extent extent;
  };
  struct Unfinished {
    YamlNode* node;
    std::string anchor;
    Extent extent;
  };

  bool Fail(const auto&... parts) {
    diagnostics_.Error({file_, line_, column_}, parts...);
    return false;
  }

  bool FailAt(const YamlNode& node, const auto&... parts) {
    diagnostics_.Error({file_, node.line, node.column}, parts...);
    return false;
  }

  YamlNode& NewNode(Kind kind) {
    return nodes_.emplace_back(YamlNode{.kind = kind, .line = line_, .column = column_});
  }

  bool Admit(const Extent& extent) {
    total_.values += extent.values;
    total_.text += extent.text;
    if (open_.size() + extent.levels > kMostLevels) {
      return Fail("nested more than ", kMostLevels, " levels deep; flatten it");
    }
    if (total_.values > kMostValues || total_.text > kMostText) {
      return Fail("more than a million values, or 64 MiB, once aliases are expanded; ",
                  "use fewer aliases, or split the file");
    }
    return true;
  }

  bool CheckTag(string_view tag) {
    const bool standard = absl::ConsumePrefix(&tag, "tag:yaml.org,2002:");
    if (tag.empty() || (standard && tag != "binary")) return true;
    return Fail("the tag ", Quote(tag), " is not supported; ",
                "quote text that starts with \"!\", and give binary content by `source`");
  }

  bool TakeScalar(const yaml_event_t& event) {
    const auto& scalar = event.data.scalar;  // NOLINT(*-union-access)
    YamlNode& node = NewNode(Kind::kScalar);
    node.text.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
    node.plain = scalar.style == YAML_PLAIN_SCALAR_STYLE && scalar.tag == nullptr;
    if (node.plain &&
        (node.text.empty() || node.text == "~" || absl::EqualsIgnoreCase(node.text, "null"))) {
      node.kind = Kind::kNull;
    }
    const Extent extent{.values = 1, .text = node.text.size()};
    return CheckTag(View(scalar.tag)) && Admit(extent) &&
           Attach({&node, extent}, View(scalar.anchor));
  }

  bool TakeAlias(string_view name) {
    const auto anchor = anchors_.find(name);
    if (anchor == anchors_.end()) {
      return Fail("no anchor ", Quote(name), " is complete before this alias; ",
                  "quote text that starts with \"*\"");
    }
    return Admit(anchor->second.extent) && Attach(anchor->second, "");
  }

  bool Open(Kind kind, const yaml_char_t* anchor, const yaml_char_t* tag) {
    const Extent extent{.values = 1, .levels = 1};
    if (!CheckTag(View(tag)) || !Admit(extent)) return false;
    open_.push_back({&NewNode(kind), std::string(View(anchor)), extent});
    return true;
  }

  bool Close() {
    const Unfinished closed = std::move(open_.back());
    open_.pop_back();
    if (closed.node->kind == Kind::kMap && !PairUp(*closed.node)) return false;
    return Attach({closed.node, closed.extent}, closed.anchor);
  }

  bool Attach(Finished child, string_view anchor) {
    if (!anchor.empty()) anchors_[std::string(anchor)] = child;
    if (open_.empty()) {
      if (child.node->kind != Kind::kNull) documents_.push_back(child.node);
      return true;
    }
    Unfinished& parent = open_.back();
    parent.node->items.push_back(child.node);
    parent.extent.values += child.extent.values;
    parent.extent.text += child.extent.text;
    parent.extent.levels = std::max(parent.extent.levels, child.extent.levels + 1);
    return true;
  }

  // Makes a map's entries of its alternating keys and values.
  bool PairUp(YamlNode& map) {
    const std::vector<const YamlNode*> children = std::exchange(map.items, {});
    absl::flat_hash_map<string_view, const YamlNode*> keys(children.size() / 2);
    map.entries.reserve(children.size() / 2);
    std::vector<const YamlNode*> bases;
    for (size_t i = 0; i < children.size(); i += 2) {
      const YamlNode& key = *children[i];
      const YamlNode* value = children[i + 1];
      if (key.kind != Kind::kScalar) return FailAt(key, "a key must be text; put it in quotes");
      if (const auto [first, fresh] = keys.emplace(key.text, &key); !fresh) {
        return FailAt(key, "repeated key ", Quote(key.text), " (first on line ",
                      first->second->line, "); keep one of them");
      }
      if (IsMergeKey(key)) {
        bases = value->kind == Kind::kList ? value->items : std::vector{value};
      } else {
        map.entries.push_back({&key, value});
      }
    }
    for (const YamlNode* base : bases) {
      if (base->kind != Kind::kMap) return FailAt(*base, "\"<<\" takes a map, or a list of maps");
      for (const YamlNode::Entry& entry : base->entries) {
        if (keys.emplace(entry.key->text, entry.key).second) map.entries.push_back(entry);
      }
    }
    return true;
  }

  const std::string& file_;
  std::deque<YamlNode>& nodes_;
  Diagnostics& diagnostics_;
  uint32_t line_ = 0;
  uint32_t column_ = 0;
  Extent total_;
  std::vector<Unfinished> open_;
  absl::flat_hash_map<std::string, Finished> anchors_;
  std::vector<const YamlNode*> documents_;
};

// libyaml knows UTF-16 only by its byte-order mark.
yaml_encoding_t EncodingOf(string_view text) {
  if (text.size() < 2 || (text[0] == '\0') == (text[1] == '\0')) return YAML_ANY_ENCODING;
  return text[0] == '\0' ? YAML_UTF16BE_ENCODING : YAML_UTF16LE_ENCODING;
}

string_view RemedyFor(string_view problem, string_view line) {
  if (absl::StrContains(line.substr(0, line.find_first_not_of(" \t")), '\t')) {
    return "; indent with spaces, not tabs";
  }
  if (absl::StrContains(line, "\xc2\xa0"))
    return "; replace this line's non-breaking spaces with plain ones";
  if (absl::StartsWith(line, "```")) return "; remove the Markdown fence";
  if (absl::StrContains(line, ": >")) return R"(; put a range in quotes, as in ">=550")";
  if (absl::StrContains(line, "[") && absl::StrContains(line, "{")) {
    return "; inside braces, put text that has brackets in quotes";
  }
  if (absl::StartsWith(problem, "mapping values"))
    return "; check the indentation, and quote text that holds \": \"";
  return "; check the indentation, quotes and brackets here";
}

Diagnostic Explain(const yaml_parser_t& parser, const std::string& file, string_view text) {
  const string_view problem = parser.problem != nullptr ? parser.problem : "out of memory";
  if (parser.error == YAML_READER_ERROR) {
    const string_view before = text.substr(0, parser.problem_offset);
    return {.where = {file, static_cast<uint32_t>(std::ranges::count(before, '\n') + 1),
                      static_cast<uint32_t>(before.size() - before.rfind('\n'))},
            .message = absl::StrCat(problem, "; save the file as UTF-8 text")};
  }
  const std::vector<string_view> lines = Lines(text);
  const size_t line = parser.problem_mark.line;
  // It makes a key into text, which fails only on a later line.
  for (size_t earlier = 0; earlier < std::min(line, lines.size()); ++earlier) {
    const size_t colon = lines[earlier].find(':');
    if (colon == string_view::npos || lines[earlier].substr(colon + 1, 2) != "\xc2\xa0") continue;
    return {.where = {file, static_cast<uint32_t>(earlier + 1), static_cast<uint32_t>(colon + 2)},
            .message = "a non-breaking space follows this key; replace it with a plain one"};
  }
  std::string message(problem);
  if (parser.context != nullptr) {
    absl::StrAppend(&message, " ", parser.context);
    if (parser.context_mark.line != line) {
      absl::StrAppend(&message, " from line ", parser.context_mark.line + 1);
    }
  }
  absl::StrAppend(&message, RemedyFor(problem, line < lines.size() ? lines[line] : ""));
  return {.where = {file, static_cast<uint32_t>(line + 1),
                    static_cast<uint32_t>(parser.problem_mark.column + 1)},
          .message = message};
}

}  // namespace

const YamlNode* YamlNode::Find(string_view key) const {
  const auto found = std::ranges::find_if(entries, [&](Entry e) { return e.key->text == key; });
  return found == entries.end() ? nullptr : found->value;
}

YamlFile::YamlFile(std::string name, string_view text, Diagnostics& diagnostics)
    : name_(std::move(name)) {
  yaml_parser_t parser;
  yaml_parser_initialize(&parser);
  const absl::Cleanup release = [&] { yaml_parser_delete(&parser); };
  const char* bytes = text.empty() ? "" : text.data();
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(bytes), text.size());
  yaml_parser_set_encoding(&parser, EncodingOf(text));

  TreeBuilder builder(name_, nodes_, diagnostics);
  for (bool ended = false; !ended;) {
    yaml_event_t event;
    if (yaml_parser_parse(&parser, &event) == 0) {
      diagnostics.Add(Explain(parser, name_, text));
      return;
    }
    ended = event.type == YAML_STREAM_END_EVENT;
    const bool taken = builder.Take(event);
    yaml_event_delete(&event);
    if (!taken) return;
  }
  documents_ = builder.TakeDocuments();
}

}  // namespace lockstep
