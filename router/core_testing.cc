#include "router/core_testing.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace baton {

void CoreTest::Start() {
  core_.emplace(options_, Proto<wire::Fingerprint>("model { key: 'config' value: 'c' }"),
                Tokenizer::Synthetic(300), metrics_);
  Run(core_->OnTick(now_));
}

void CoreTest::Pass(Duration time) {
  const Deadline end = now_.steady + time;
  while (now_.steady < end) {
    now_.steady = std::min(end, now_.steady + RouterCore::kTickPeriod);
    now_.unix_seconds = 1000 + ToSeconds(now_.steady.time_since_epoch());
    Run(core_->OnTick(now_));
  }
}

void CoreTest::Run(const RouterActions& actions) {
  const auto perform = [this](const RouterActions& batch) {
    for (const RouterAction& action : batch) {
      log_.push_back(action);
      std::visit([this](const auto& what) { Do(what); }, action);
    }
  };
  perform(actions);
  for (; !events_.empty(); events_.pop_front()) perform(events_.front()());
}

void CoreTest::Do(const act::Resolve& resolve) {
  events_.emplace_back([this, name = resolve.name] {
    return dns_status_.ok() ? core_->OnResolved(name, dns_[name], now_)
                            : core_->OnResolved(name, dns_status_, now_);
  });
}

void CoreTest::Do(const act::OpenWatch& open) {
  watches_[open.address] = open.watch;
  addresses_[open.watch] = open.address;
}

void CoreTest::Do(const act::WriteWatch& write) {
  const std::string& address = addresses_.at(write.watch);
  heard_[address] = write.message;
  if (frozen_.contains(address)) return;
  events_.emplace_back([this, address, watch = write.watch] {
    return nodes_.contains(address)
               ? core_->OnStatus(watch, nodes_[address], now_)
               : core_->OnWatchEnd(watch, absl::UnavailableError("Connection refused"), now_);
  });
}

void CoreTest::Do(const act::OpenJob& open) {
  attempts_.push_back({open.stream, open.id, addresses_.at(open.watch)});
}

void CoreTest::Do(const act::WriteJob& write) {
  if (write.message.has_start()) attempts_.back().start = write.message.start();
}

void CoreTest::Add(const std::string& address, const std::string& more) {
  wire::NodeStatus& status = nodes_[address] = Proto<wire::NodeStatus>(R"(
      max_model_len: 10 block_size: 2 load { total_blocks: 100 available_blocks: 100 }
      fingerprint { model { key: 'config' value: 'c' } })");
  status.set_role(address.starts_with('p') ? wire::ROLE_PREFILL : wire::ROLE_DECODE);
  status.MergeFrom(Proto<wire::NodeStatus>(more));
  dns_[address.substr(0, 1)].push_back(address);
}

void CoreTest::Report(const std::string& address, const std::string& more) {
  nodes_.at(address).MergeFrom(Proto<wire::NodeStatus>(more));
  Run(core_->OnStatus(watches_.at(address), nodes_[address], now_));
}

void CoreTest::Kill(const std::string& address) {
  nodes_.erase(address);
  Run(core_->OnWatchEnd(watches_.at(address), absl::UnavailableError("Socket closed"), now_));
}

v1::NodeInfo CoreTest::Info(const std::string& address) const {
  const v1::GetStatusResponse status = core_->Status();
  const auto it = std::ranges::find(status.nodes(), address, &v1::NodeInfo::address);
  return it == status.nodes().end() ? v1::NodeInfo() : *it;
}

RequestId CoreTest::Arrive() {
  Run(core_->OnArrival(++last_id_, now_));
  return last_id_;
}

void CoreTest::Prepare(RequestId id, const std::string& job, std::vector<std::string> stop) {
  auto whole = Proto<wire::Job>("prompt: [1, 2] sampling { seed: 5 }");
  whole.MergeFrom(Proto<wire::Job>(job));
  whole.set_id(absl::StrCat("job", id));
  whole.add_stop_token_ids(kEos);
  PreparedRequest request = base_;
  request.prompts.insert(request.prompts.begin(),
                         PreparedPrompt{.tokens = {whole.prompt().begin(), whole.prompt().end()}});
  request.job = std::move(whole);
  request.stop = std::move(stop);
  Run(core_->OnPrepared(id, std::move(request), now_));
}

RequestId CoreTest::Begin(const std::string& job, std::vector<std::string> stop) {
  const RequestId id = Arrive();
  Prepare(id, job, std::move(stop));
  return id;
}

std::vector<CoreTest::Attempt> CoreTest::AttemptsAt(RequestId id) const {
  std::vector<Attempt> found = attempts_;
  std::erase_if(found, [id](const Attempt& attempt) { return attempt.id != id; });
  return found;
}

void CoreTest::Hear(const Attempt& attempt, int index, std::string_view tokens,
                    const std::string& rest) {
  auto reply = Proto<wire::DecodeReply>(rest);
  for (const uint8_t id : tokens) {
    wire::Token& token = *reply.add_tokens();
    token.set_position(attempt.start.job().prompt_size() + index++);
    token.set_id(id);
  }
  Run(core_->OnReply(attempt.stream, reply, now_));
}

void CoreTest::Break(RequestId id, const absl::Status& status) {
  Run(core_->OnJobEnd(Latest(id).stream, status, now_));
}

std::vector<std::string> CoreTest::Texts(RequestId id) const {
  std::vector<std::string> texts;
  for (const act::Respond& respond : Only<act::Respond>(log_)) {
    if (respond.id == id) texts.push_back(respond.response.text());
  }
  return texts;
}

std::optional<absl::Status> CoreTest::EndOf(RequestId id) const {
  std::optional<absl::Status> status;
  for (const act::End& end : Only<act::End>(log_)) {
    if (end.id != id) continue;
    EXPECT_FALSE(status) << "The request has ended twice";
    status = end.status;
  }
  return status;
}

v1::GenerateResponse CoreTest::Last(RequestId id) const {
  EXPECT_EQ(EndOf(id), absl::OkStatus());
  v1::GenerateResponse last;
  for (const act::Respond& respond : Only<act::Respond>(log_)) {
    if (respond.id == id) last = respond.response;
  }
  return last;
}

int CoreTest::CountNotices(std::string_view part) const {
  return std::ranges::count_if(Only<act::Notice>(log_), [part](const act::Notice& notice) {
    return absl::StrContains(notice.text, part);
  });
}

}  // namespace baton
