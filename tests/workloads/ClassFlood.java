/** Loads and unloads classes as fast as it can, and says so after each 10,000. */
public final class ClassFlood {
    public static void main(String[] arguments) throws Exception {
        byte[] template = AgentChurn.readGuest();
        System.out.println("ready");
        for (int count = 1;; count++) {
            new AgentChurn.Loader().define(template, count % 100).getConstructor().newInstance();
            if (count % 500 == 0) {
                System.gc();
            }
            if (count % 10_000 == 0) {
                System.out.println("loaded " + count);
            }
        }
    }
}
