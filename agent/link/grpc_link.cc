#include "agent/link/grpc_link.h"

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>

#include "absl/random/random.h"
#include "agent/link/enroller.h"
#include "agent/link/stream.h"
#include "core/base/event_loop.h"
#include "core/base/scoped_executor.h"
#include "core/base/status.h"
#include "core/pki/certificate.h"
#include "core/transport/diagnosis.h"

namespace lockstep {
namespace {

constexpr absl::Duration kSkewWorthTelling = absl::Minutes(2);
// Renewal comes between these parts of a certificate's life, so that a fleet does not renew at
// once.
constexpr double kEarliestRenewal = 0.3;
constexpr double kLatestRenewal = 0.5;
// Between attempts that fail.
constexpr absl::Duration kLongestRest = absl::Minutes(10);

// It hears its stream on the worker, and passes all of it on to the agent's executor.
class GrpcLink final : public Link, private Link::Listener {
 public:
  GrpcLink(const PrivateDirectory& state, std::string join_file, const FileReader& node_files,
           std::unique_ptr<EventLoop> worker, Executor& executor, const Clock& clock, Log& log)
      : executor_(executor),
        clock_(clock),
        log_(log),
        worker_(std::move(worker)),
        dialler_(clock),
        enroller_(state, std::move(join_file), node_files, dialler_, log) {}

  ~GrpcLink() override {
    if (!thread_.joinable()) return;
    dialler_.Cancel();
    worker_->Post([this] {
      stopping_ = true;
      stream_ ? stream_->Cancel() : worker_->Stop();
    });
    thread_.join();
  }

  absl::Status Start() {
    RETURN_IF_ERROR(enroller_.Load());
    thread_ = std::thread([this] {
      // Signals are the agent's. gRPC's threads start from this one, and inherit its mask.
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      if (const absl::Status status = worker_->Run(); !status.ok()) log_.Error(status.message());
    });
    return absl::OkStatus();
  }

  void Open(Link::Listener& listener) override {
    listener_ = &listener;
    worker_->Post([this] {
      if (const absl::Status status = Attempt(); !status.ok()) OnClosed(status);
    });
  }

  void Send(v1::AgentMessage message) override {
    worker_->Post([this, message = std::move(message)]() mutable {
      if (stream_) stream_->Send(std::move(message));
    });
  }

  void Probe(std::function<void(absl::Status)> done) override {
    worker_->Post([this, done = std::move(done)] {
      executor_.Post(std::bind_front(
          done, enroller_.enrolled() ? enroller_.Connect().status()
                                     : absl::UnavailableError("this node has not enrolled")));
    });
  }

 private:
  // All below runs on the worker.

  absl::Status Attempt() {
    if (!enroller_.enrolled()) {
      RETURN_IF_ERROR(WithContext(enroller_.Enrol(), "cannot enrol"));
    } else if (enroller_.ShouldEnrolAgain(refused_)) {
      const absl::Status status = enroller_.Enrol();
      if (!status.ok()) log_.Warning("cannot enrol again: ", status.message());
    }
    ASSIGN_OR_RETURN(Connection connection, enroller_.Connect());
    clock_offset_ = connection.clock_offset;
    stream_ = Stream::Open(std::move(connection), *worker_, *this);
    return absl::OkStatus();
  }

  void OnOpen() override {
    if (absl::AbsDuration(clock_offset_) > kSkewWorthTelling) {
      const absl::Time now = clock_.Now();
      log_.Warning(DescribeClocks(now, now + clock_offset_),
                   "; set the clock that is wrong, and check its NTP service");
    }
    ScheduleRenewal(/*after_attempt=*/false);
    Tell([](Link::Listener& listener) { listener.OnOpen(); });
  }

  void OnMessage(const v1::ControllerMessage& message) override {
    if (message.has_welcome()) {
      const absl::Status kept = enroller_.KeepControllers(message.welcome().controllers());
      if (!kept.ok()) log_.Warning("cannot keep the controllers' addresses: ", kept.message());
    }
    Tell([message](Link::Listener& listener) { listener.OnMessage(message); });
  }

  void OnClosed(const absl::Status& reason) override {
    stream_.reset();
    ++renewal_turn_;
    if (stopping_) {
      worker_->Stop();
      return;
    }
    refused_ = absl::IsUnauthenticated(reason) || absl::IsAlreadyExists(reason);
    // That code would stop the agent, which has a manifest to keep once it is enrolled.
    const bool misleading = absl::IsInvalidArgument(reason) && enroller_.enrolled();
    Tell([told = misleading ? absl::UnknownError(reason.message())
                            : reason](Link::Listener& listener) { listener.OnClosed(told); });
  }

  void Tell(std::function<void(Link::Listener&)> call) {
    executor_.Post([this, call = std::move(call)] { call(*listener_); });
  }

  // Goes by the controller's clock, which is the one that judges the certificate.
  void ScheduleRenewal(bool after_attempt) {
    const absl::StatusOr<Certificate> own = Certificate::Parse(enroller_.certificate_pem());
    if (!own.ok()) return;
    const absl::Duration life = own->not_after - own->issued();
    const absl::Time due =
        own->issued() + life * absl::Uniform(random_, kEarliestRenewal, kLatestRenewal);
    const absl::Duration rest =
        after_attempt ? std::min(life / 20, kLongestRest) : absl::Duration();
    worker_->PostAfter(std::max(due - (clock_.Now() + clock_offset_), rest),
                       [this, turn = renewal_turn_] {
                         if (turn == renewal_turn_) Renew();
                       });
  }

  void Renew() {
    if (const absl::Status status = enroller_.Renew(); status.ok()) {
      log_.Info("renewed this node's certificate");
    } else {
      log_.Warning("cannot renew this node's certificate: ", status.message());
    }
    ScheduleRenewal(/*after_attempt=*/true);
  }

  ScopedExecutor executor_;
  const Clock& clock_;
  Log& log_;
  Link::Listener* listener_ = nullptr;  // on the agent's executor only

  const std::unique_ptr<EventLoop> worker_;
  Dialler dialler_;
  Enroller enroller_;
  std::unique_ptr<Stream> stream_;
  absl::InsecureBitGen random_;
  absl::Duration clock_offset_;
  uint64_t renewal_turn_ = 0;  // rises to call off the renewal that is scheduled
  bool refused_ = false;       // the controller will not have this identity
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Link>> OpenGrpcLink(const PrivateDirectory& state,
                                                   std::string join_file,
                                                   const FileReader& node_files, Executor& executor,
                                                   const Clock& clock, Log& log) {
  ASSIGN_OR_RETURN(std::unique_ptr<EventLoop> worker, EventLoop::Create());
  auto link = std::make_unique<GrpcLink>(state, std::move(join_file), node_files, std::move(worker),
                                         executor, clock, log);
  RETURN_IF_ERROR(link->Start());
  return link;
}

}  // namespace lockstep
