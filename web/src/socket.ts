// WebSockets as the engine's streams. See crates/wasm/src/socket.rs.

/** A browser takes all that a server sends. The engine reads each reply as it comes. */
const MOST_UNREAD_BYTES = 512 << 20;
/** Sending waits above this, so that the time limit of a reply does not run during an upload. */
const MOST_UNSENT_BYTES = 256 << 10;
/** What a message costs besides its bytes. */
const MESSAGE_OVERHEAD = 256;
const SAMPLE_BYTES = 48;
/** No other message is as long as a ciphertext. */
const CIPHERTEXT_BYTES = 16 << 10;

export class Network {
  readonly traffic = { sentBytes: 0, receivedBytes: 0, sample: new Uint8Array() };
  hasOpened = false;
  readonly #WebSocket: typeof WebSocket;

  constructor(platformSocket: typeof WebSocket) {
    this.#WebSocket = platformSocket;
  }

  open(url: string): Socket {
    return new Socket(new this.#WebSocket(url), this);
  }
}

class Socket {
  readonly #socket: WebSocket;
  readonly #network: Network;
  readonly #opened: Promise<void>;
  #unread: Uint8Array[] = [];
  #unreadBytes = 0;
  #hasEnded = false;
  #wake = () => {};

  constructor(socket: WebSocket, network: Network) {
    this.#socket = socket;
    this.#network = network;
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => this.#take(data);
    socket.onclose = () => this.close();
    this.#opened = new Promise((resolve, reject) => {
      socket.onopen = () => resolve(void (network.hasOpened = true));
      // Only Node.js gives a cause.
      socket.onerror = (event) =>
        reject(new Error((event as ErrorEvent).message || "no WebSocket opens"));
    });
    this.#opened.catch(() => {});
  }

  opened(): Promise<void> {
    return this.#opened;
  }

  async read(): Promise<Uint8Array | undefined> {
    while (this.#unread.length === 0 && !this.#hasEnded) {
      await new Promise<void>((wake) => (this.#wake = wake));
    }
    const bytes = this.#unread.shift();
    this.#unreadBytes -= bytes ? bytes.length + MESSAGE_OVERHEAD : 0;
    return bytes;
  }

  async write(bytes: Uint8Array<ArrayBuffer>): Promise<void> {
    while (!this.#hasEnded && this.#socket.bufferedAmount > MOST_UNSENT_BYTES) {
      await new Promise((resume) => setTimeout(resume, 1));
    }
    if (this.#hasEnded) return;
    const { traffic } = this.#network;
    traffic.sentBytes += bytes.length;
    if (bytes.length >= CIPHERTEXT_BYTES) {
      traffic.sample = bytes.slice(bytes.length / 2, bytes.length / 2 + SAMPLE_BYTES);
    }
    this.#socket.send(bytes);
  }

  close(): void {
    this.#hasEnded = true;
    this.#socket.close();
    this.#wake();
  }

  #take(data: unknown): void {
    if (this.#hasEnded || !(data instanceof ArrayBuffer) || this.#unreadBytes > MOST_UNREAD_BYTES) {
      return this.close();
    }
    this.#unread.push(new Uint8Array(data));
    this.#unreadBytes += data.byteLength + MESSAGE_OVERHEAD;
    this.#network.traffic.receivedBytes += data.byteLength;
    this.#wake();
  }
}
