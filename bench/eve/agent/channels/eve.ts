import { none } from "eve/channels/auth";
import { eveChannel } from "eve/channels/eve";

// The server listens only on loopback, for as long as one sample takes.
export default eveChannel({ auth: [none()] });
