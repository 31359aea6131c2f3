#pragma once

#include <utility>

#include "controller/fleet/credentials.h"
#include "controller/fleet/members.h"
#include "controller/fleet/publisher.h"
#include "controller/fleet/revisions.h"
#include "controller/fleet/secrets.h"
#include "controller/fleet/sessions.h"
#include "controller/fleet/tokens.h"
#include "controller/fleet/views.h"
#include "controller/fleet/waivers.h"

namespace lockstep {

// The controller, less its transport. Every call is made on `executor`. It keeps nothing that
// matters outside the store, so it may be destroyed between any two tasks and made again.
//
// With no transport, a node joins like this:
//   secret = fleet.tokens().Create("admin", request);
//   fleet.members().Enrol(secret, hostname, key_id);  // any text will do for a key's id
//   id = fleet.sessions().Attach(name, key_id, sink);
class Fleet {
 public:
  // With no `outside`, a policy that names a scheduler disrupts nothing.
  Fleet(Store& store, Validator validator, const Clock& clock, Executor& executor, Log& log,
        Outside* outside = nullptr)
      : replicas_(store, clock, executor, log),
        sessions_(store, revisions_, replicas_, clock, executor, log),
        rollouts_(store, revisions_, sessions_, replicas_, outside, clock, executor, log),
        inquiries_(sessions_, clock),
        tokens_(store, clock),
        members_(store, sessions_, clock, log),
        credentials_(store, clock),
        publisher_(store, revisions_, rollouts_, inquiries_, std::move(validator), log),
        waivers_(store, revisions_, rollouts_),
        views_(store, revisions_, sessions_, clock) {
    replicas_.on_letter = [this](const v1::Letter& letter) {
      sessions_.Read(letter);
      rollouts_.Read(letter);
    };
    replicas_.on_long_cut_off = [this](const absl::Status& why) { sessions_.CloseAll(why); };
    replicas_.on_reshuffle = [this] {
      sessions_.CatchUp();
      rollouts_.Regroup();
      on_reshuffle();
    };
  }

  Replicas& replicas() { return replicas_; }
  Sessions& sessions() { return sessions_; }
  Rollouts& rollouts() { return rollouts_; }
  Inquiries& inquiries() { return inquiries_; }
  Tokens& tokens() { return tokens_; }
  Members& members() { return members_; }
  Credentials& credentials() { return credentials_; }
  Publisher& publisher() { return publisher_; }
  Waivers& waivers() { return waivers_; }
  Secrets& secrets() { return secrets_; }
  Views& views() { return views_; }

  // Called when controllers have come or gone.
  std::function<void()> on_reshuffle = [] {};

 private:
  Revisions revisions_;
  Replicas replicas_;
  Sessions sessions_;
  Rollouts rollouts_;
  Inquiries inquiries_;
  Tokens tokens_;
  Members members_;
  Credentials credentials_;
  Publisher publisher_;
  Waivers waivers_;
  Secrets secrets_{revisions_, rollouts_};
  Views views_;
};

}  // namespace lockstep
