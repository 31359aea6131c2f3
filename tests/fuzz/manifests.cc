// The YAML that people write: layers, the fleet's document, catalogues and credentials.

#include "tests/sim/manifests.h"

#include "core/engine/plugin.h"
#include "core/manifest/layer_reader.h"
#include "core/matrix/catalog.h"
#include "core/stack/package_catalog.h"
#include "core/transport/config_file.h"
#include "plugins/plugins.h"
#include "tests/fuzz/everything.h"
#include "tests/fuzz/target.h"
#include "tests/sim/memory_files.h"

namespace lockstep::fuzz {
namespace {

constexpr string_view kMatrix =
#include "catalog/compatibility.inc"
    ;
constexpr string_view kRecipes =
#include "catalog/packages.inc"
    ;

void Layers(const std::string& text) {
  Diagnostics diagnostics;
  const LayerSet set = sim::ReadYaml(text, diagnostics, {{"key.asc", "\x99"}});
  if (diagnostics.has_errors()) return;
  Seal(set);
  const std::optional<Desired> desired = MergeFor(
      set.layers, set.attachments, "gpu041", {{"role", "a"}}, {{"os", "rocky-9"}}, diagnostics);
  if (!desired) return;
  Validate(*desired, diagnostics);
  if (diagnostics.has_errors()) return;
  for (const Plugin& plugin : AllPlugins()) plugin.goals(desired->manifest);
}

void FleetDocument(const std::string& text) {
  Diagnostics diagnostics;
  const YamlFile file("fleet.yaml", text, diagnostics);
  for (const YamlNode* document : file.documents()) {
    const v1::Layer stored = ReadFleetDocument(file, *document, diagnostics);
    Require(diagnostics.has_errors() || ParseFleetPolicy(stored.SerializeAsString()).ok(),
            "the controller can read what the command accepts");
  }
}

void Matrix(const std::string& text) {
  static const Catalog kBuiltIn = Catalog::BuiltIn().value();
  Diagnostics diagnostics;
  Catalog(kBuiltIn).Extend("site.yaml", text, diagnostics);
}

void Recipes(const std::string& text) {
  sim::MemoryFiles files;
  files.Put("/etc/lockstep/packages.d/site.yaml", text);
  LoadPart(files, "nccl").IgnoreError();
}

}  // namespace

std::vector<Parser> MakeParsers() {
  const v1::Manifest all = sim::DesiredOf(kEverything).manifest;
  std::vector<const google::protobuf::FieldDescriptor*> sections;
  v1::Manifest::GetReflection()->ListFields(all, &sections);
  Require(std::ssize(sections) == v1::Manifest::descriptor()->field_count(),
          "no section is left out");
  return {
      {"layers",
       Layers,
       {kEverything,
        "name: a\nmatch: {node: 'gpu[041-048]', role: {not: [b]}}\nfiles: {/a: {source: key.asc}}\n"
        "---\nname: b\npriority: 2\nwhen: {os: rocky-9}\nfiles: {/a: unmanaged, /b: {link: /a}}\n",
        R"({"name": "j", "gpu": {"mig": ["3g.40gb"]}, "kernel": {"args": "a=1 -b"}})"}},
      {"fleet",
       FleetDocument,
       {"kind: fleet\nracks: {power: 40kW, limits: {r7: 6.5kW}}\nrollout: {canary: 1, "
        "max_unavailable: 5%, soak: 10m, windows: [Mon-Fri 22:00-06:00], drain: slurm, "
        "validate: {a: {run: [/bin/true], match: {b: c}}}, quarantine: [health]}\n",
        "kind: fleet\nrollout: {canary: two}\n"}},
      {"matrix", Matrix, {std::string(kMatrix)}},
      {"recipes", Recipes, {std::string(kRecipes)}},
      {"config",
       [](const std::string& text) { ParseConfig("admin.yaml", text).IgnoreError(); },
       {"addresses: [a:1]\nauthority: |\n  -----BEGIN CERTIFICATE-----\ncertificate: c\nkey: k\n"}},
  };
}

}  // namespace lockstep::fuzz
