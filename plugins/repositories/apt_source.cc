#include "plugins/repositories/apt_source.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/path.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

constexpr string_view kIndexes = "/var/lib/apt/lists";
constexpr string_view kSources = "/etc/apt/sources.list.d";

// apt tells a key's form by its file's name.
std::string KeyPath(const std::string& name, bool armoured) {
  return absl::StrCat("/etc/apt/keyrings/lockstep-", name, armoured ? ".asc" : ".gpg");
}

std::string SourcePath(const std::string& name) {
  return absl::StrCat(kSources, "/lockstep-", name, ".sources");
}

std::string SourceText(const std::string& name, const v1::Repository& repository) {
  std::string text = "# Written by Lockstep.\nTypes: deb\n";
  const auto add = [&](string_view field, const std::string& value, string_view otherwise = "") {
    if (!value.empty() || !otherwise.empty())
      absl::StrAppend(&text, field, ": ", value.empty() ? otherwise : value, "\n");
  };
  add("URIs", repository.url());
  add("Suites", absl::StrJoin(repository.suites(), " "), "/");
  if (!IsFlat(repository)) add("Components", absl::StrJoin(repository.components(), " "), "main");
  add("Architectures", absl::StrJoin(repository.architectures(), " "));
  if (repository.has_key()) add("Signed-By", KeyPath(name, IsArmoured(repository.key())));
  if (repository.trusted()) add("Trusted", "yes");
  return text;
}

std::string ProxyText(const v1::Repository& repository) {
  const string_view address = WithoutScheme(repository.url());
  return absl::StrCat("Acquire::", repository.url().substr(0, repository.url().find(':')),
                      "::Proxy::", address.substr(0, address.find_first_of(":/")), " \"",
                      repository.proxy(), "\";\n");
}

// With the scheme, since apt otherwise sends a login only over HTTPS.
std::string LoginText(const v1::Repository& repository) {
  const auto [user, password] = LoginOf(repository);
  return absl::StrCat("machine ", absl::StripSuffix(repository.url(), "/"), "/ login ", user,
                      " password ", password, "\n");
}

absl::StatusOr<SourceFiles> FilesOf(const std::string& name, const v1::Repository& repository) {
  const std::string key = KeyText(repository.key());
  return SourceFiles{
      {KeyPath(name, true), OnlyIf(IsArmoured(key), key)},
      {KeyPath(name, false), OnlyIf(!key.empty() && !IsArmoured(key), key)},
      {absl::StrCat("/etc/apt/apt.conf.d/90lockstep-", name, ".conf"),
       OnlyIf(repository.has_proxy(), ProxyText(repository))},
      {absl::StrCat("/etc/apt/auth.conf.d/lockstep-", name, ".conf"),
       OnlyIf(repository.has_secret(), LoginText(repository)), /*holds_login=*/true},
      {SourcePath(name), SourceText(name, repository)},
  };
}

bool Declares(string_view entry, const v1::Repository& repository) {
  bool same_url = false;
  bool same_suite = repository.suites().empty();
  for (const string_view line : Lines(entry)) {
    const std::vector<string_view> words = Words(line.substr(0, line.find('#')));
    if (words.size() == 2 && words[0] == "Enabled:" && words[1] == "no") return false;
    for (const string_view word : words) {
      same_url |=
          absl::StrContains(word, ":/") && WithoutScheme(word) == WithoutScheme(repository.url());
      same_suite |= std::ranges::count(repository.suites(), word) > 0;
    }
  }
  return same_url && same_suite;
}

// With two keys for one repository, apt refuses to do anything at all.
absl::StatusOr<std::string> FindTwin(const std::string& name, const v1::Repository& repository,
                                     Observer& observer) {
  const FileReader& files = observer.files();
  ASSIGN_OR_RETURN(std::vector<std::string> paths, files.ListOrEmpty(kSources));
  for (std::string& path : paths) path = JoinPath(kSources, path);
  paths.emplace_back("/etc/apt/sources.list");
  for (const std::string& path : paths) {
    const bool has_stanzas = path.ends_with(".sources");
    if (path == SourcePath(name) || (!has_stanzas && !path.ends_with(".list"))) continue;
    ASSIGN_OR_RETURN(const std::string text, files.ReadOrEmpty(path));
    for (const string_view entry : absl::StrSplit(text, has_stanzas ? "\n\n" : "\n")) {
      if (Declares(entry, repository)) return path;
    }
  }
  return "";
}

// The start of the names under which apt keeps one suite's indexes.
std::string IndexPrefix(const v1::Repository& repository, const std::string& suite) {
  const std::string place =
      absl::StrCat(WithoutScheme(repository.url()), IsFlat(repository) ? "/" : "/dists/",
                   absl::StripSuffix(suite, "/"), suite == "/" ? "" : "/");
  std::string prefix;
  for (const char c : place) {
    // An escape or a variable leaves the rest of the name to apt.
    if (c == '%' || c == '$') break;
    if (absl::StrContains("\\|{}[]<>\"^~_=!@#&*", c)) {
      absl::StrAppendFormat(&prefix, "%%%02x", c);
    } else {
      prefix += c == '/' ? '_' : c;
    }
  }
  return prefix;
}

// apt keeps a suite's indexes only if their signature held.
absl::StatusOr<SourceIndexes> IndexesOf(const std::string& /*name*/,
                                        const v1::Repository& repository, const FileReader& files) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files.ListOrEmpty(kIndexes));
  std::vector<std::string> suites(repository.suites().begin(), repository.suites().end());
  if (suites.empty()) suites.emplace_back("/");
  const bool whole = repository.url().find_first_of("%$") == std::string::npos;
  SourceIndexes indexes{.complete = true};
  for (const std::string& suite : suites) {
    const std::string prefix = IndexPrefix(repository, suite);
    const size_t known = indexes.paths.size();
    for (const std::string& name : names) {
      string_view rest = name;
      // A flat repository's prefix also starts those of the repositories below it.
      if (absl::ConsumePrefix(&rest, prefix) &&
          !(whole && IsFlat(repository) && absl::StrContains(rest, '_')))
        indexes.paths.push_back(JoinPath(kIndexes, name));
    }
    indexes.complete &= indexes.paths.size() > known;
  }
  return indexes;
}

}  // namespace

SourceFormat AptSourceFormat() { return {"apt", FilesOf, FindTwin, IndexesOf}; }

bool IsFlat(const v1::Repository& repository) {
  return repository.suites().empty() || repository.suites(0).ends_with('/');
}

bool IsSameAptSource(const v1::Repository& one, const v1::Repository& other) {
  return Declares(SourceText("", one), other);
}

}  // namespace lockstep
