// A one-rank job behind a wire session, for tests and the fuzzer.
#pragma once

#include <map>

#include "pmishim/wire/session.hpp"

struct FakeBackend : mpicheck::wire::Backend {
  using Text = std::string_view;
  mpicheck::wire::Session session{*this};
  mpicheck::wire::Identity identity{0, 1, 0, "job"};
  std::map<std::string, std::string, std::less<>> store;
  std::string input, output, error;
  std::optional<std::string> published_port;
  int abort_code = -1;
  std::vector<mpicheck::SpawnRequest> spawns;

  void feed(Text bytes) {
    input += bytes;
    while (const size_t used = session.feed(input.data(), input.size())) input.erase(0, used);
  }

  void send(Text bytes) override { output += bytes; }
  const mpicheck::wire::Identity* identify(int claimed) override {
    return claimed > 0 ? nullptr : &identity;
  }
  bool put(Text key, Text value) override {
    store[std::string(key)] = value;
    return true;
  }
  std::optional<Text> get(Text key) override {
    const auto found = store.find(key);
    return found == store.end() ? std::nullopt : std::optional<Text>(found->second);
  }
  void fence() override { session.finish_fence(); }
  bool put_node_attribute(Text key, Text value) override { return put(key, value); }
  void get_node_attribute(Text key, bool /*wait*/) override {
    session.finish_node_attribute(get(key));
  }
  void name(mpicheck::wire::NameRequest request, Text /*name*/, Text port) override {
    if (request == mpicheck::wire::NameRequest::Publish) published_port = port;
    session.finish_name(published_port);
  }
  void find_topology() override { session.finish_topology("/topology.xml"); }
  void finalize() override {}
  void abort(int exit_code, Text /*message*/) override { abort_code = exit_code; }
  void spawn(mpicheck::SpawnRequest request) override { spawns.push_back(std::move(request)); }
  void protocol_error(Text what) override { error = what; }
  Text table_locator() override { return "table"; }
  size_t table_size() override { return 0; }
};
