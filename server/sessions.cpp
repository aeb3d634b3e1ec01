#include "server/sessions.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <random>

namespace warmsolve::server {
namespace {

Error name_taken(const std::string& name) {
  return {ErrorCode::already_exists,
          fmt::format("a session named {} already exists: drop it, or ask to replace it", in_quotes(name))};
}

}  // namespace

SessionTable::SessionTable() : id_prefix_(fmt::format("{:08x}-", std::random_device()())) {}

void SessionTable::check_name_is_free(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  if (by_reference_.contains("@" + name)) throw name_taken(name);
}

SessionPointer SessionTable::add(SessionPointer session, bool replace) {
  SessionPointer replaced;
  const std::lock_guard lock(mutex_);
  if (session->automatic()) {
    const auto [entry, added] = by_content_.try_emplace(session->content_key, session);
    if (!added) return entry->second;
  }
  if (!session->name.empty()) {
    const std::string reference = "@" + session->name;
    if (const auto holder = by_reference_.find(reference); holder != by_reference_.end()) {
      if (!replace) throw name_taken(session->name);
      replaced = holder->second;
      erase_locked(*replaced);
    }
    by_reference_[reference] = session;
  }
  session->id = id_prefix_ + std::to_string(next_number_++);
  session->usage.touch();
  by_reference_[session->id] = session;
  by_age_.push_back(session);
  return session;
}

SessionPointer SessionTable::find_locked(const std::string& reference) const {
  if (const auto entry = by_reference_.find(reference); entry != by_reference_.end()) return entry->second;
  const bool from_another_run = !reference.starts_with('@') && !reference.starts_with(id_prefix_) &&
                                reference.find('-') == id_prefix_.size() - 1;
  std::string hint = from_another_run ? " is from another daemon, or from before this one restarted" : "";
  if (by_reference_.contains("@" + reference))
    hint = fmt::format("; write @{} for the one of that name", reference);
  throw Error(ErrorCode::not_found, fmt::format("no such session: {}{}", in_quotes(reference), hint));
}

SessionPointer SessionTable::find(const std::string& reference) const {
  const std::lock_guard lock(mutex_);
  return find_locked(reference);
}

SessionPointer SessionTable::find_by_content(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto entry = by_content_.find(key);
  if (entry == by_content_.end())
    throw Error(ErrorCode::not_found, "no such session: none has these contents");
  entry->second->usage.touch();  // Its finder is about to use it.
  return entry->second;
}

void SessionTable::erase_locked(const Session& session) {
  by_reference_.erase(session.id);
  by_reference_.erase("@" + session.name);
  by_content_.erase(session.content_key);
  std::erase_if(by_age_, [&](const SessionPointer& other) { return other.get() == &session; });
}

void SessionTable::drop(const std::string& reference) {
  std::unique_lock lock(mutex_);
  const SessionPointer session = find_locked(reference);
  erase_locked(*session);
  lock.unlock();
  spdlog::info("dropped session {}", session->id);
}

void SessionTable::forget(const Session& session) {
  const std::lock_guard lock(mutex_);
  if (by_reference_.contains(session.id)) erase_locked(session);
}

std::vector<SessionPointer> SessionTable::all() const {
  const std::lock_guard lock(mutex_);
  return by_age_;
}

bool SessionTable::make_room() {
  return std::ranges::any_of(all(),
                             [](const SessionPointer& session) { return session->system->shrink(); }) ||
         evict();
}

bool SessionTable::evict(std::chrono::duration<double> idle_time) {
  SessionPointer victim;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, session] : by_content_) {
      if (const auto idle = session->usage.idle_time(); idle > idle_time) {
        idle_time = idle;
        victim = session;
      }
    }
    if (!victim) return false;
    erase_locked(*victim);
  }
  spdlog::info("evicted automatic session {}, idle for {:.1f} s", victim->id, idle_time.count());
  return true;
}

}  // namespace warmsolve::server
