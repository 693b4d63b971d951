// Verifies a full block's worth of signatures on several threads, and finds the forged ones.
#include <koblitz.h>

#include <array>
#include <future>
#include <iostream>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

namespace {

constexpr size_t INPUTS = 8000, THREADS = 4;

struct Input {
    bool taproot;
    std::array<uint8_t, 64> signature;
    std::array<uint8_t, 32> sighash;
    std::array<uint8_t, 33> key;  // Compressed. The last 32 bytes are the x-only key.
};

void check(koblitz_status status) {
    if (status != KOBLITZ_OK) throw std::runtime_error(koblitz_status_message(status));
}

// Signs with throwaway keys. Real keys need the operating system's generator.
std::vector<Input> make_block() {
    std::mt19937 generator;
    const auto random = [&] {
        std::array<uint8_t, 32> bytes;
        for (auto& byte : bytes) byte = static_cast<uint8_t>(generator());
        return bytes;
    };
    std::vector<Input> block;
    while (block.size() < INPUTS) {
        koblitz_secret_key* key;
        check(koblitz_secret_key_new(&key, random().data()));
        const std::unique_ptr<koblitz_secret_key, void (*)(koblitz_secret_key*)> owner{
            key, koblitz_secret_key_free};

        Input in{block.size() % 3 == 0, {}, random(), {}};
        check(koblitz_public_key(in.key.data(), in.key.size(), key));
        check(in.taproot ? koblitz_schnorr_sign(in.signature.data(), in.sighash.data(), 32, key,
                                                random().data())
                         : koblitz_ecdsa_sign(in.signature.data(), in.sighash.data(), key, 0));
        block.push_back(in);
    }
    return block;
}

// The inputs from `first` up to `end` that do not verify.
std::vector<size_t> verify_part(const std::vector<Input>& block, size_t first, size_t end) {
    std::vector<koblitz_ecdsa_item> ecdsa;
    std::vector<koblitz_schnorr_item> schnorr;
    for (size_t i = first; i < end; i++) {
        const Input& in = block[i];
        if (in.taproot) {
            schnorr.push_back({in.signature.data(), in.sighash.data(), 32, in.key.data() + 1});
        } else {
            ecdsa.push_back({in.signature.data(), in.sighash.data(), in.key.data(), 33});
        }
    }
    std::vector<koblitz_status> ecdsa_verdicts(ecdsa.size()), schnorr_verdicts(schnorr.size());
    for (const auto status : {
             koblitz_ecdsa_verify_batch(ecdsa_verdicts.data(), ecdsa.data(), ecdsa.size(),
                                        KOBLITZ_ACCEPT_HIGH_S),
             koblitz_schnorr_verify_batch(schnorr_verdicts.data(), schnorr.data(), schnorr.size()),
         }) {
        if (status != KOBLITZ_INCORRECT_SIGNATURE) check(status);
    }

    std::vector<size_t> failed;
    auto next_ecdsa = ecdsa_verdicts.begin(), next_schnorr = schnorr_verdicts.begin();
    for (size_t i = first; i < end; i++) {
        if (*(block[i].taproot ? next_schnorr : next_ecdsa)++ != KOBLITZ_OK) failed.push_back(i);
    }
    return failed;
}

std::vector<size_t> verify(const std::vector<Input>& block) {
    std::vector<std::future<std::vector<size_t>>> parts;
    for (size_t i = 0; i < THREADS; i++) {
        parts.push_back(std::async(std::launch::async, verify_part, std::cref(block),
                                   block.size() * i / THREADS, block.size() * (i + 1) / THREADS));
    }
    std::vector<size_t> failed;
    for (auto& part : parts) {
        for (const size_t input : part.get()) failed.push_back(input);
    }
    return failed;
}

}  // namespace

int main() {
    auto block = make_block();
    if (!verify(block).empty()) return 1;

    const std::vector<size_t> forged{0, 1999, 2000, 7999};
    for (const size_t input : forged) block[input].sighash[0] ^= 1;
    if (verify(block) != forged) return 1;

    std::cout << "Verified " << INPUTS << " signatures on " << THREADS << " threads ("
              << koblitz_backend() << "), and found the " << forged.size() << " forged ones.\n";
}
