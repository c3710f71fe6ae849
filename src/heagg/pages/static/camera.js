// The webcam. A frame is the square that the page shows, and nothing beside it.

const SIDE = 480;
const STALLED_SECONDS = 5;
const CAUSES = {
  NotAllowedError: "Allow this page to use the camera, in the browser’s site settings.",
  NotFoundError: "No camera is connected.",
};

export class CameraError extends Error {}

export class Camera {
  #video;
  #canvas = Object.assign(document.createElement("canvas"), { width: SIDE, height: SIDE });

  constructor(video) {
    this.#video = video;
  }

  async start() {
    if (this.#video.srcObject?.active) return;
    try {
      const video = { facingMode: "user", width: 1280, height: 720 };
      this.#video.srcObject = await navigator.mediaDevices.getUserMedia({ video });
    } catch (error) {
      throw new CameraError(CAUSES[error.name] ?? "The camera is busy or faulty.");
    }
  }

  stop() {
    for (const track of this.#video.srcObject?.getTracks() ?? []) track.stop();
    this.#video.srcObject = null;
  }

  // A JPEG of the next frame. A camera that froze on a member must not go on opening the door.
  async frame() {
    await new Promise((resolve, reject) => {
      const stalled = setTimeout(() => {
        this.stop();
        reject(new CameraError("The camera has stopped."));
      }, 1000 * STALLED_SECONDS);
      this.#video.requestVideoFrameCallback(() => resolve(clearTimeout(stalled)));
    });
    const { videoWidth: width, videoHeight: height } = this.#video;
    const side = Math.min(width, height);
    const context = this.#canvas.getContext("2d", { alpha: false, willReadFrequently: true });
    context.drawImage(this.#video, (width - side) / 2, (height - side) / 2, side, side, 0, 0, SIDE, SIDE);
    // Not toBlob: a browser may page blobs out to its disk.
    const text = atob(this.#canvas.toDataURL("image/jpeg", 0.9).split(",")[1]);
    const bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    return withoutProfile(bytes);
  }
}

// A canvas is sRGB already, and applying the profile that says so takes a tenth of a verification.
function withoutProfile(jpeg) {
  const [PROFILE, COMMENT, PIXELS] = [0xe2, 0xfe, 0xda];
  for (let at = 2; at < jpeg.length && jpeg[at + 1] !== PIXELS; at += 2 + 256 * jpeg[at + 2] + jpeg[at + 3]) {
    if (jpeg[at + 1] === PROFILE) jpeg[at + 1] = COMMENT;
  }
  return jpeg;
}
