// Asks, saves and works a job through the plain WSDL, with Apache Axis 1.4.
// Usage: java -cp <the jars of Axis> AxisHandover.java <WSDL URL>
import java.net.URL;
import java.util.Objects;
import javax.xml.namespace.QName;
import org.apache.axis.client.Call;
import org.apache.axis.client.Service;
import org.apache.axis.encoding.ser.ArrayDeserializerFactory;
import org.apache.axis.encoding.ser.BeanDeserializerFactory;

public class AxisHandover {
    public static class RequestRow {
        public long RequestID;
        public String FromUserID, Text;
    }

    public static class ChunkRow {
        public int ChunkID, Attempts;
        public String Status, Outputs, Error;
        public Integer Code;
    }

    static Service service;
    static Call last;

    static QName name(String local) {
        return new QName("urn:arcs", local);
    }

    static void readRowsAs(String row, Class<?> bean) {
        last.registerTypeMapping(bean, name(row + "Row"), null, new BeanDeserializerFactory(bean, name(row + "Row")));
        Class<?> list = java.lang.reflect.Array.newInstance(bean, 0).getClass();
        last.registerTypeMapping(list, name(row + "List"), null, new ArrayDeserializerFactory(name(row + "Row")));
    }

    // Axis wants a place for every argument, and null omits one. It returns a
    // method's only result, and has several as output parameters.
    static void call(int success, String method, Object... arguments) throws Exception {
        last = (Call) service.createCall(name("ARCSPort"), method);
        readRowsAs("Request", RequestRow.class);
        readRowsAs("Chunk", ChunkRow.class);
        Object returned = last.invoke(arguments);
        expect(method, returned != null ? returned : result("Success"), success);
    }

    static Object result(String field) {
        return last.getOutputParams().get(new QName(field));
    }

    static void expect(String what, Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError(what + ": got " + got + ", want " + want);
        }
    }

    public static void main(String[] arguments) throws Exception {
        service = new Service(new URL(arguments[0]), name("ARCS"));
        String text = " \u00e9\ud83d\ude00 <&>\n\tend ";

        call(-1, "Requests", "ann", null);
        call(1, "Begin", "ann", null);
        call(0, "Ask", "ann", "ann", text, null);
        call(1, "Requests", "ann", 100.0);
        RequestRow request = ((RequestRow[]) result("Requests"))[0];
        expect("Text", request.Text, text);
        call(0, "Reply", "ann", request.RequestID, "late");

        call(0, "Progress", "j", null);
        call(1, "Submit", "j", 1, null, "[{\"Size\": 5000000000}]", "sum", null, null);
        call(1, "Claim", "ann", "j", null);
        expect("Size", result("Size"), 5000000000L);
        call(1, "Finish", "ann", "j/0", "close", null, null, null, null);
        expect("Error", result("Error"), "a required output is missing: \"sum\"");
        call(1, "Claim", "ann", "j", 0.0);
        call(1, "Save", "ann", "j/0", text, null);
        call(1, "Load", "ann", "j/0", null);
        expect("State", result("State"), text);
        call(1, "Finish", "ann", "j/0", "close", "", "sum=7", "", 0);
        call(0, "Claim", "ann", "j", null);
        expect("Remaining", result("Remaining"), 0);
        call(1, "Progress", "j", 0);
        expect("Outputs", ((ChunkRow[]) result("Chunks"))[0].Outputs, "{\"sum\":\"7\"}");
        call(1, "Discard", "j");
    }
}
