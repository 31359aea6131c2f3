#include "core/pki/token.h"

#include <nlohmann/json.hpp>

#include "cli/common/console.h"
#include "cli/fleet/client.h"
#include "cli/fleet/commands.h"
#include "cli/fleet/node_text.h"
#include "cli/fleet/snippet.h"
#include "core/base/status.h"
#include "core/manifest/match.h"

namespace lockstep {
namespace {

struct TokenOptions {
  std::string node;
  std::vector<std::string> labels;
  uint32_t uses = 0;
  std::string ttl;
  bool replace = false;
  bool diskless = false;
  SnippetOptions snippet;
  bool all = false;
  bool json = false;
  std::string id;
};

absl::StatusOr<ExitCode> Create(const TokenOptions& options, const std::string& config) {
  ASSIGN_OR_RETURN(const Labels labels, ParseLabels(options.labels));
  const char* usual_ttl = options.diskless ? "3650d" : "24h";
  ASSIGN_OR_RETURN(const absl::Duration ttl,
                   ParseSpan(options.ttl.empty() ? usual_ttl : options.ttl));
  if (options.diskless && options.snippet.format == "cloud-init") {
    PrintNote(
        "warning: a diskless token serves again and again, and whoever can read this "
        "user-data can become the node; keep the metadata service from its jobs");
  }
  ASSIGN_OR_RETURN(const Snippet snippet, Snippet::Prepare(options.snippet));
  v1::CreateTokenRequest request;
  request.set_node(Printable(options.node));
  request.mutable_labels()->insert(labels.begin(), labels.end());
  request.set_uses(options.uses);
  request.set_replaces(options.replace);
  request.set_diskless(options.diskless);
  request.set_lifetime_seconds(absl::ToInt64Seconds(absl::Ceil(ttl, absl::Seconds(1))));
  ASSIGN_OR_RETURN(const auto client, Client::Connect(config));
  ASSIGN_OR_RETURN(const v1::NewToken token, client->CreateToken(request));
  PrintResult(snippet.Render(token.text()));
  return kExitInOrder;
}

std::string StateOf(const v1::TokenRecord& token, absl::Time now) {
  if (token.revoked()) return "revoked";
  if (token.used() >= token.uses() && !token.diskless()) return "used";
  return FromProto(token.expires()) <= now ? "expired" : "usable";
}

absl::StatusOr<ExitCode> List(const TokenOptions& options, const std::string& config) {
  ASSIGN_OR_RETURN(const auto client, Client::Connect(config));
  ASSIGN_OR_RETURN(const v1::TokenList list, client->ListTokens());
  Table table({"ID", "STATE", "NODE", "USED", "EXPIRES", "BY", "LABELS"});
  Json tokens = Json::array();
  for (const v1::TokenRecord& token : list.tokens()) {
    const std::string state = StateOf(token, FromProto(list.now()));
    if (state != "usable" && !options.all) continue;
    const std::string expires = FormatUtc(FromProto(token.expires()));
    const std::string node = token.node().empty() ? "(hostname)" : token.node();
    table.Add({token.id(),
               {state, state == "usable" ? Colour::kGreen : Colour::kDim},
               absl::StrCat(node, token.replaces() ? " (replaces)" : "",
                            token.diskless() ? " (diskless)" : ""),
               absl::StrCat(token.used(), "/", token.uses()),
               expires,
               token.author(),
               JoinPairs(token.labels())});
    tokens.push_back({{"id", token.id()},
                      {"state", state},
                      {"node", token.node().empty() ? Json() : Json(token.node())},
                      {"replaces", token.replaces()},
                      {"diskless", token.diskless()},
                      {"uses", token.uses()},
                      {"used", token.used()},
                      {"expires", expires},
                      {"author", token.author()},
                      {"labels", ToJson(token.labels())}});
  }
  PrintResult(options.json ? Dump({{"tokens", tokens}}) : table.Render(OutputPalette()));
  return kExitInOrder;
}

absl::StatusOr<ExitCode> Revoke(const TokenOptions& options, const std::string& config) {
  const absl::StatusOr<v1::Token> whole = DecodeToken(options.id);
  v1::RevokeTokenRequest request;
  request.set_id(whole.ok() ? TokenId(whole->secret()) : Printable(options.id));
  ASSIGN_OR_RETURN(const auto client, Client::Connect(config));
  RETURN_IF_ERROR(client->RevokeToken(request));
  PrintNote(absl::StrCat("revoked token ", request.id(), "; nodes that it enrolled stay enrolled"));
  return kExitInOrder;
}

}  // namespace

void DeclareToken(Command& program, const ConfigPath& config) {
  const auto options = std::make_shared<TokenOptions>();
  Command token = program.Subcommand("token", "Manage the tokens by which nodes enrol");
  token.Examples({"lockstep token create --node gpu-01", "lockstep token list"});
  Command create = token.Subcommand("create", "Print a new token, for an agent's --join-file");
  create.Option("--node", "NAME", options->node, "The one node that it enrols")
      .Option("--uses", "N", options->uses, "Or enrol up to N nodes, each under its hostname")
      .Option("--label", "KEY=VALUE", options->labels, "A label that the nodes get; repeatable")
      .Flag("--replace", options->replace,
            "Take over the name of an enrolled node, with its labels and history; revoke its key")
      .Flag("--diskless", options->diskless,
            "The node forgets everything at each boot, and enrols again with this same token")
      .Option("--ttl", "SPAN", options->ttl,
              "How long it can be used (default 24h; diskless, 3650d)");
  options->snippet.Declare(create);
  create
      .Examples({"lockstep token create --node gpu-01 --label role=training",
                 "lockstep token create --uses 64 --label rack=r7 --ttl 7d",
                 "lockstep token create --node gpu-01 --replace",
                 "lockstep token create --node gpu-02 --format cloud-init > user-data"})
      .Runs([options, config] { return Create(*options, *config); });
  token.Subcommand("list", "List the tokens that can still be used")
      .Flag("--all", options->all, "Also those that are used, expired or revoked")
      .JsonFlag(options->json)
      .Examples({"lockstep token list --all"})
      .Runs([options, config] { return List(*options, *config); });
  token.Subcommand("revoke", "Stop a token from enrolling any more nodes")
      .Option("id", "ID", options->id, "From `lockstep token list`, or the token itself")
      .Required()
      .Examples({"lockstep token revoke 3f9a1c07b2de"})
      .Runs([options, config] { return Revoke(*options, *config); });
}

}  // namespace lockstep
