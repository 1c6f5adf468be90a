#include "pmishim/wire/session.hpp"

#include <utility>

#include "pmishim/wire/mapping.hpp"

namespace mpicheck::wire {
namespace {

constexpr std::string_view topology_key = "PMI_hwloc_xmlfile";

std::string ring_key(int rank) {
  return std::string(ring_key_prefix) + std::to_string(rank);
}

// PMI2_Abort has no exit code, but MPICH's text has: "called MPI_Abort(comm, 42) - process 0".
std::optional<int> code_in_text(std::string_view text) {
  const size_t call = text.find("MPI_Abort(");
  if (call == std::string_view::npos) return std::nullopt;
  const std::string_view arguments = text.substr(call, text.find(')', call) - call);
  return to_number(trim(arguments.substr(arguments.rfind(',') + 1)));
}

}  // namespace

size_t Session::feed(char* bytes, size_t size) {
  if (broken_) return size;
  if (waiting_) return 0;
  Message request;
  const Parsed parsed = parse(bytes, size, request);
  if (parsed.status == Parsed::Incomplete) return 0;
  if (parsed.status != Parsed::Complete) {
    fail(parsed.status == Parsed::TooLong ? "a PMI request over 64 KiB"
                                          : "a malformed PMI request");
    return size;
  }
  // The version goes by each request: programs that follow one another share one PMI_FD.
  version_ = request.version;
  command_ = request.command.substr(0, 64);
  thread_ = request.get("thrid").substr(0, 64);
  if (greet(request)) return parsed.size;
  if (!identity_) identity_ = backend_.identify(-1);
  if (!identity_) {
    fail("a PMI request before saying its rank");
  } else if (!handle_common(request)) {
    version_ == Version::Pmi1 ? handle_pmi1(request) : handle_pmi2(request);
  }
  return parsed.size;
}

void Session::fail(std::string_view what) {
  broken_ = true;
  backend_.protocol_error(what);
}

// MPICH 3.2 reads rc without checking that it is there, so every reply has one.
Writer Session::reply(std::string_view pmi1_command, bool ok) const {
  Writer writer = version_ == Version::Pmi1 ? Writer(version_, pmi1_command)
                                            : Writer(version_, command_, "-response");
  if (!thread_.empty()) writer.add("thrid", thread_);
  writer.add("rc", ok ? 0 : 1);
  return writer;
}

bool Session::is(std::string_view pmi1, std::string_view pmi2) const {
  return command_ == (version_ == Version::Pmi1 ? pmi1 : pmi2);
}

bool Session::greet(const Message& request) {
  if (is("init", "")) {
    const int major = request.number("pmi_version", 0);
    Writer writer(Version::Pmi1, "response_to_init");
    writer.add("pmi_version", major == 2 ? 2 : 1).add("pmi_subversion", major == 2 ? 0 : 1);
    send(writer.add("rc", major == 1 || major == 2 ? 0 : 1));
    return true;
  }
  if (!is("initack", "fullinit")) return false;
  const int claimed =
      request.number("pmiid", request.number("srcid", request.number("pmirank", -1)));
  identity_ = backend_.identify(claimed);
  if (!identity_) {
    fail("the number of a rank that is not on its node");
  } else if (version_ == Version::Pmi1) {
    backend_.send("cmd=initack\ncmd=set size=" + std::to_string(identity_->size) +
                  "\ncmd=set rank=" + std::to_string(identity_->rank) + "\ncmd=set debug=0\n");
  } else {
    is_shim_ = request.flag("shim");
    Writer writer = reply("");
    writer.add("pmi-version", 2).add("pmi-subversion", 0).add("rank", identity_->rank);
    writer.add("size", identity_->size).add("appnum", identity_->appnum);
    writer.flag("debugged", false).flag("pmiverbose", false);
    if (!identity_->parent_job.empty()) writer.add("spawner-jobid", identity_->parent_job);
    if (is_shim_) {
      writer.add("jobid", identity_->job).add("table", backend_.table_locator());
      writer.add("table-size", static_cast<int64_t>(backend_.table_size()));
    }
    send(writer);
  }
  return true;
}

bool Session::store(const Message& request, std::string_view key, std::string_view value) {
  if (key.empty() || key.size() > longest_key || value.size() > longest_value) return false;
  return request.command == "info-putnodeattr" ? backend_.put_node_attribute(key, value)
                                               : backend_.put(key, value);
}

void Session::abort(const Message& request) {
  const std::string_view text = request.find("msg").value_or(request.get("message"));
  const auto code = code_in_text(text);
  // With isworld=FALSE a PMI-2 client only ends itself.
  if (code || request.get("isworld") != "FALSE") {
    backend_.abort(code.value_or(request.number("exitcode", 1)), text);
  }
}

bool Session::handle_common(const Message& request) {
  const auto ask_name = [&](NameRequest kind) {
    const std::string_view name = request.find("service").value_or(request.get("name"));
    waiting_ = true;
    if (name.size() > longest_value || request.get("port").size() > longest_value) {
      finish_name(std::nullopt);
    } else {
      backend_.name(kind, name, request.get("port"));
    }
  };
  if (is("put", "kvs-put") || is("", "info-putnodeattr")) {
    const bool ok = store(request, request.get("key"), request.get("value"));
    if (is_shim_ && request.flag("quiet")) {
      quiet_put_failed_ |= !ok;
    } else {
      Writer writer = reply("put_result", ok);
      send(ok ? writer : writer.add(version_ == Version::Pmi1 ? "msg" : "errmsg", "over_limit"));
    }
  } else if (is("barrier_in", "kvs-fence")) {
    waiting_ = true;
    backend_.fence();
  } else if (is("get", "info-getjobattr") && request.get("key") == topology_key) {
    waiting_ = true;
    backend_.find_topology();
  } else if (is("finalize", "finalize")) {
    backend_.finalize();
    Writer writer = reply("finalize_ack");
    send(writer);
  } else if (is("abort", "abort")) {
    abort(request);
  } else if (is("publish_name", "name-publish")) {
    ask_name(NameRequest::Publish);
  } else if (is("unpublish_name", "name-unpublish")) {
    ask_name(NameRequest::Unpublish);
  } else if (is("lookup_name", "name-lookup")) {
    ask_name(NameRequest::Lookup);
  } else if (is("spawn", "spawn")) {
    auto spawn = spawn_.read(request);
    waiting_ = spawn.has_value();
    if (spawn) backend_.spawn(std::move(*spawn));
  } else {
    return false;
  }
  return true;
}

void Session::handle_pmi1(const Message& request) {
  if (command_ == "get") {
    send_value(backend_.get(request.get("key")));
  } else if (command_ == "get_maxes") {
    send(reply("maxes")
             .add("kvsname_max", advertised_name_size)
             .add("keylen_max", advertised_key_size)
             .add("vallen_max", longest_value));
  } else if (command_ == "get_appnum") {
    send(reply("appnum").add("appnum", identity_->appnum));
  } else if (command_ == "get_my_kvsname") {
    send(reply("my_kvsname").add("kvsname", identity_->job));
  } else if (command_ == "get_universe_size") {
    send(reply("universe_size").add("size", identity_->universe));
  } else {
    send(reply(command_ + "_result", false).add("msg", "not_supported"));
  }
}

void Session::handle_pmi2(const Message& request) {
  const std::string_view key = request.get("key");
  if (command_ == "kvs-get") {
    send_found(backend_.get(key));
  } else if (command_ == "job-getid") {
    send(reply("").add("jobid", identity_->job));
  } else if (command_ == "info-getjobattr" && key == "universeSize") {
    send_found(std::to_string(identity_->universe));
  } else if (command_ == "info-getjobattr") {
    send_found(key == mapping_key ? backend_.get(key) : std::nullopt);
  } else if (command_ == "info-getnodeattr") {
    waiting_ = true;
    backend_.get_node_attribute(key, request.flag("wait"));
  } else if (command_ == "ring" &&
             store(request, ring_key(identity_->rank), request.get("ring-left"))) {
    waiting_ = true;
    backend_.fence();
  } else {
    send(reply("", false).add("errmsg", "not supported"));
  }
}

void Session::send_value(std::optional<std::string_view> value) {
  if (value && !can_carry(version_, *value)) value.reset();
  Writer writer = reply("get_result", value.has_value());
  send(value ? writer.add("value", *value) : writer.add("msg", "key_not_found"));
}

void Session::finish_topology(std::optional<std::string_view> file) {
  waiting_ = false;
  version_ == Version::Pmi1 ? send_value(file) : send_found(file);
}

void Session::send_found(std::optional<std::string_view> value) {
  if (value && value->size() > longest_value) value.reset();
  Writer writer = reply("");
  writer.flag("found", value.has_value());
  send(value ? writer.add("value", *value) : writer);
}

void Session::finish_fence() {
  waiting_ = false;
  Writer writer = reply("barrier_out", !std::exchange(quiet_put_failed_, false));
  if (command_ == "ring") {
    const int rank = identity_->rank;
    const int size = identity_->size;
    writer.add("ring-count", rank);
    writer.add("ring-left", backend_.get(ring_key((rank + size - 1) % size)).value_or(""));
    writer.add("ring-right", backend_.get(ring_key((rank + 1) % size)).value_or(""));
  } else if (is_shim_ && version_ == Version::Pmi2) {
    writer.add("table-size", static_cast<int64_t>(backend_.table_size()));
  }
  send(writer);
}

void Session::finish_spawn(std::optional<std::string_view> job) {
  waiting_ = false;
  Writer writer = reply("spawn_result", job.has_value());
  if (version_ == Version::Pmi1) return send(job ? writer : writer.add("msg", "spawn_failed"));
  send(job ? writer.add("jobid", *job) : writer.add("errmsg", "spawn failed"));
}

void Session::finish_node_attribute(std::optional<std::string_view> value) {
  waiting_ = false;
  send_found(value);
}

void Session::finish_name(std::optional<std::string_view> port) {
  waiting_ = false;
  const bool is_lookup = contains(command_, "lookup");
  if (is_lookup && port && !can_carry(version_, *port)) port.reset();
  Writer writer = reply(command_.substr(0, command_.find('_')) + "_result", port.has_value());
  if (is_lookup && port) {
    // Slurm's client reads "value", and MPICH's reads "port".
    if (version_ == Version::Pmi2) writer.flag("found", true).add("value", *port);
    writer.add("port", *port);
  }
  if (!port) writer.add(version_ == Version::Pmi1 ? "msg" : "errmsg", "name_request_failed");
  send(writer);
}

}  // namespace mpicheck::wire
