import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import javax.xml.namespace.QName;
import org.apache.axis.AxisFault;
import org.apache.axis.client.Call;
import org.apache.axis.client.Service;
import org.apache.axis.message.RPCElement;
import org.apache.axis.message.RPCParam;
import org.apache.axis.message.SOAPBodyElement;
import org.apache.axis.message.SOAPEnvelope;
import org.apache.axis.soap.SOAPConstants;
import org.w3c.dom.Node;

/**
 * A worker for examples/hashfile on Axis 1.4. Its arguments are the URL, the job,
 * the bytes between saves and the threshold. So that a test can pace it, it prints
 * each state that it has saved, and then waits for a line.
 */
public class HashWorker {
    static final Service service = new Service();
    static final BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    static String url, user;

    /** The session is gone, or nothing says what became of a call. */
    static class Setback extends Exception {}

    public static void main(String[] args) throws Exception {
        url = args[0];
        while (true) {
            // What the last name held goes overdue.
            user = "axis-" + UUID.randomUUID();
            try {
                call("Begin", "Threshold", Double.valueOf(args[3]));
                work(args[1], Integer.parseInt(args[2]));
                call("End");
                return;
            } catch (Setback e) {
                Thread.sleep(100);
            }
        }
    }

    static void work(String job, int step) throws Exception {
        while (true) {
            Map<String, String> chunk = call("Claim", "JobID", job, "Wait", 60.0);
            if (chunk.get("Success").equals("1")) {
                hash(chunk, step);
            } else if (chunk.get("Remaining").equals("0")) {
                return;
            }
        }
    }

    static void hash(Map<String, String> chunk, int step) throws Exception {
        String resource = chunk.get("ResourceID");
        long fence = Long.parseLong(chunk.get("Fence")), size = Long.parseLong(chunk.get("Size"));
        Sha256 hash = new Sha256();
        if (chunk.containsKey("State")) {
            hash.restore(chunk.get("State").split(" ")[1]);
        }
        try (RandomAccessFile file = new RandomAccessFile(chunk.get("Source"), "r")) {
            file.seek(Long.parseLong(chunk.get("Location")) + hash.length);
            while (hash.length < size) {
                byte[] bytes = new byte[(int) Math.min(step, size - hash.length)];
                file.readFully(bytes);
                hash.update(bytes);
                String state = hash.length + " " + hash.state();
                require(call("Save", "ResourceID", resource, "State", state, "Fence", fence));
                System.out.println(resource + " " + state);
                if (input.readLine() == null) {
                    throw new IOException("the test has gone");
                }
            }
        }
        require(call("Finish", "ResourceID", resource, "Outcome", "close", "Outputs", "SHA256=" + hash.digest(), "Fence", fence));
    }

    static void require(Map<String, String> results) throws Setback {
        if (!results.get("Success").equals("1")) {
            throw new Setback();
        }
    }

    /** Takes names and values in turn, and gives the results by name. */
    static Map<String, String> call(String method, Object... arguments) throws Exception {
        RPCElement body = new RPCElement("urn:arcs", method, new Object[] {new RPCParam("UserID", user)});
        for (int i = 0; i < arguments.length; i += 2) {
            body.addParam(new RPCParam((String) arguments[i], arguments[i + 1]));
        }
        Call call = (Call) service.createCall();
        call.setTargetEndpointAddress(url);
        call.setSOAPVersion(SOAPConstants.SOAP11_CONSTANTS);
        call.setOperationName(new QName("urn:arcs", method));
        SOAPEnvelope envelope = new SOAPEnvelope();
        envelope.addBodyElement(body);
        SOAPBodyElement reply;
        try {
            reply = call.invoke(envelope).getFirstBody();
        } catch (AxisFault fault) {
            if (fault.getFaultCode().getLocalPart().equals("Client")) {
                throw fault;
            }
            throw new Setback();
        }
        Map<String, String> results = new HashMap<>();
        for (Node result = reply.getAsDOM().getFirstChild(); result != null; result = result.getNextSibling()) {
            results.put(result.getNodeName(), result.getTextContent());
        }
        if (results.get("Success").startsWith("-")) {
            throw new Setback();
        }
        return results;
    }

    /** MessageDigest cannot give up its state. This keeps it in the form that Go's crypto/sha256 does. */
    static class Sha256 {
        static final int MAGIC = 0x73686103;
        static final int[] PRIMES = IntStream.range(2, 312).filter(n -> BigInteger.valueOf(n).isProbablePrime(50)).toArray();
        static final int[] ROUNDS = IntStream.of(PRIMES).map(p -> fraction(Math.cbrt(p))).toArray();

        final int[] words = IntStream.of(PRIMES).limit(8).map(p -> fraction(Math.sqrt(p))).toArray();
        final byte[] block = new byte[64];
        long length;

        static int fraction(double root) {
            return (int) (long) (root * 0x1p32);
        }

        String state() {
            ByteBuffer state = ByteBuffer.allocate(108).putInt(MAGIC);
            IntStream.of(words).forEach(state::putInt);
            return HexFormat.of().formatHex(state.put(block).putLong(length).array());
        }

        void restore(String hex) {
            ByteBuffer state = ByteBuffer.wrap(HexFormat.of().parseHex(hex)).position(4);
            Arrays.setAll(words, i -> state.getInt());
            length = state.get(block).getLong();
        }

        void update(byte... bytes) {
            for (byte b : bytes) {
                block[(int) (length++ % 64)] = b;
                if (length % 64 == 0) {
                    compress();
                }
            }
        }

        String digest() {
            byte[] bits = ByteBuffer.allocate(8).putLong(8 * length).array();
            update((byte) 0x80);
            update(new byte[Math.floorMod(56 - length, 64)]);
            update(bits);
            return state().substring(8, 72);
        }

        void compress() {
            int[] w = new int[64], v = words.clone();
            ByteBuffer.wrap(block).asIntBuffer().get(w, 0, 16);
            for (int i = 0; i < 64; i++) {
                if (i >= 16) {
                    w[i] = w[i - 16] + (turn(w[i - 15], 7, 18) ^ w[i - 15] >>> 3) + w[i - 7] + (turn(w[i - 2], 17, 19) ^ w[i - 2] >>> 10);
                }
                int sum = v[7] + (turn(v[4], 6, 11) ^ Integer.rotateRight(v[4], 25)) + (v[4] & v[5] ^ ~v[4] & v[6]) + ROUNDS[i] + w[i];
                int mix = (turn(v[0], 2, 13) ^ Integer.rotateRight(v[0], 22)) + (v[0] & v[1] ^ v[0] & v[2] ^ v[1] & v[2]);
                System.arraycopy(v, 0, v, 1, 7);
                v[4] += sum;
                v[0] = sum + mix;
            }
            Arrays.setAll(words, i -> words[i] + v[i]);
        }

        static int turn(int word, int first, int second) {
            return Integer.rotateRight(word, first) ^ Integer.rotateRight(word, second);
        }
    }
}
