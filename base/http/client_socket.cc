#include "base/http/client_socket.h"

#include "base/security/tls_identity.h"

namespace baton {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// The type of TLS's first record. No HTTP method begins with it.
constexpr uint8_t kHandshakeRecord = 22;

}  // namespace

ClientSocket::ClientSocket(tcp::socket socket) : socket_(std::move(socket)) {
  error_code ignored;
  socket_.set_option(tcp::no_delay(true), ignored);
}

void ClientSocket::Open(const TlsIdentity* tls, Done done) {
  if (tls == nullptr) return done({}, 0);
  socket_.async_receive(asio::buffer(&first_byte_, 1), tcp::socket::message_peek,
                        [this, tls, done = std::move(done)](error_code error, size_t /*size*/) {
                          if (error || first_byte_ != kHandshakeRecord) return done(error, 0);
                          stream_ = std::make_unique<TlsStream>(socket_, tls->NewServerSession());
                          stream_->async_handshake(TlsStream::server,
                                                   [done](error_code result) { done(result, 0); });
                        });
}

void ClientSocket::Read(asio::mutable_buffer buffer, Done done) {
  if (!encrypted() || writes_ended_) return socket_.async_read_some(buffer, std::move(done));
  stream_->async_read_some(buffer, [this, done = std::move(done)](error_code error, size_t size) {
    // The end of TLS is not the end of the client's bytes, which the next reads take as they are.
    done(writes_ended_ ? error_code() : error, size);
  });
}

void ClientSocket::WriteSome(asio::const_buffer bytes, Done done) {
  if (!encrypted()) return socket_.async_write_some(bytes, std::move(done));
  stream_->async_write_some(bytes, std::move(done));
}

void ClientSocket::EndWrites(std::shared_ptr<void> owner) {
  writes_ended_ = true;
  const auto end_tcp = [this, owner = std::move(owner)](error_code error) {
    socket_.shutdown(tcp::socket::shutdown_send, error);
  };
  if (!encrypted()) return end_tcp({});
  // Sends close_notify without waiting for the client's, which may lie behind an unwanted body.
  SSL_set_shutdown(stream_->native_handle(), SSL_RECEIVED_SHUTDOWN);
  stream_->async_shutdown(end_tcp);
}

void ClientSocket::Close() {
  error_code ignored;
  socket_.close(ignored);
}

}  // namespace baton
